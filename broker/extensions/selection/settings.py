"""What `selection` in broker.yaml may say: the ranker, the models, and which tools each model routes and sees."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from broker.core.model import Model

RANKERS = ("bm25", "embeddings", "hybrid", "model")
MAX_LIMIT = 100


def _ranker(name: str) -> str:
    if name not in RANKERS and not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise ValueError(f"must be one of {', '.join(RANKERS)}, or MODULE:NAME for a ranker of your own")
    return name


class ModelSpec(Model):
    provider: Literal["anthropic", "openai"]
    """`anthropic`, or `openai` for any server with the Chat Completions API, such as llama.cpp's."""
    model: str
    """The provider's name for the model."""
    url: Annotated[str, Field(pattern=r"^https?://[^\s@?#]+$")] | None = None
    """The API's base address, if not the provider's own."""
    key_env: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    """The variable that holds the key. By default the provider's usual one, and with `url` none."""
    secret: str | None = None
    """The vault's secret that holds the key."""
    max_tokens: PositiveInt = 4096
    """The most tokens in one answer."""
    options: dict[str, Any] = {}
    """More fields for each request's body, such as `temperature`."""

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if self.key_env and self.secret:
            raise ValueError("the key comes from `key_env` or from `secret`; remove one")
        return self

    @property
    def address(self) -> str:
        usual = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
        return self.url or usual[self.provider]


class Bindings(Model):
    """A tool's routing model is the one bound to it, else to its source, else the default."""

    default: str | None = None
    """The routing model of every tool that has no other."""
    sources: dict[str, str] = {}
    """The routing model of each source's tools."""
    tools: dict[str, str] = {}
    """The routing model of each tool. It wins over that of the tool's source."""

    def model_of(self, source: str, tool: str) -> str | None:
        return self.tools.get(tool) or self.sources.get(source) or self.default

    def models(self) -> set[str]:
        names = (self.default, *self.sources.values(), *self.tools.values())
        return {name for name in names if name}


class SelectionSettings(Model):
    expose: tuple[Literal["filter_tools", "execute"], ...] = ()
    """Which of `filter_tools` and `execute` are MCP tools."""
    ranker: Annotated[str, AfterValidator(_ranker)] = "bm25"
    """`bm25`, `embeddings`, `hybrid`, `model`, or `MODULE:NAME` for a ranker of your own."""
    embeddings: str | None = None
    """A folder or a Hugging Face name, for the `embeddings` and `hybrid` rankers."""
    ranking_model: str | None = None
    """The model that the `model` ranker asks."""
    models: dict[str, ModelSpec] = {}
    """The models that can route or rank, each under a name of your choice."""
    allow: dict[str, Literal["all"] | tuple[str, ...]] = {}
    """For each model, `all` or the sources whose tools it may be shown. A model that is not here is never asked."""
    routing: Bindings = Bindings()
    candidates: Annotated[int, Field(ge=1, le=MAX_LIMIT)] = 8
    """How many tools a routing model chooses from, unless the caller gives a limit."""
    repairs: Annotated[int, Field(ge=0, le=5)] = 1
    """How often a model is asked to mend its arguments, from 0 to 5."""
    prompt_chars: PositiveInt = 100_000
    """The most characters that are put to a model at once."""
    concurrency: PositiveInt = 16
    """How many questions may be with models at once, in each process."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.ranker == "model") != (self.ranking_model is not None):
            raise ValueError("`ranker: model` and `ranking_model` go together; give both or neither")
        if self.embeddings and self.ranker not in ("embeddings", "hybrid"):
            raise ValueError("`embeddings` has no effect unless `ranker` is embeddings or hybrid")
        return self

    def named_models(self) -> set[str]:
        names = {name for name in (*self.allow, self.ranking_model) if name}
        return names | self.routing.models()

    def named_sources(self) -> set[str]:
        names = set(self.routing.sources)
        for allowed in self.allow.values():
            if allowed != "all":
                names.update(allowed)
        return names


SECTIONS = {"selection": SelectionSettings}
