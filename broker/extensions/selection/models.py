"""Gives access to the models. Every question passes the allow-list and the limits here."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import httpx2

from broker.config.extras import require_extra
from broker.config.files import PolicyError
from broker.core.model import did_you_mean
from broker.core.outcome import Abort, Refusal, unavailable
from broker.egress import Egress
from broker.extensions.selection.errors import ModelFailed
from broker.extensions.selection.providers import ProviderModel
from broker.extensions.selection.question import Question, RoutingModel
from broker.extensions.selection.settings import SelectionSettings
from broker.store.vault import Vault

log = logging.getLogger("broker")
_REPLY_BYTES = 2**20


class Models:
    """`host_models` are those that the host passed to `Broker`. The settings refer to them by name, like any other."""

    def __init__(
        self, settings: SelectionSettings, *, host_models: Mapping[str, RoutingModel], vault: Vault, deadline: float
    ) -> None:
        self._settings = settings
        self._host_models = host_models
        self._vault = vault
        self._deadline = deadline
        self._http: httpx2.AsyncClient | None = None
        self._busy = 0

    def check(self) -> None:
        """Raises PolicyError for a model that could not work."""
        settings = self._settings
        known = {*settings.models, *self._host_models}
        unknown = settings.named_models() - known
        if unknown:
            name = min(unknown)
            raise PolicyError("selection", f"there is no model `{name}` under `models`{did_you_mean(name, known)}")
        for name, spec in settings.models.items():
            require_extra(spec.provider, feature=f"selection.models.{name}")

    def allowed(self, name: str, sources: Collection[str]) -> RoutingModel:
        """Returns the model if it may be shown the tools of all these sources, and otherwise raises Refusal."""
        allowed = self._settings.allow.get(name)
        if allowed is None:
            raise Refusal("model_denied", f"The model `{name}` is not in `selection.allow`.")
        if allowed != "all":
            hidden = sorted(set(sources).difference(allowed))
            if hidden:
                detail = f"The model `{name}` may not be shown the tools of {', '.join(hidden)}. Narrow `sources`."
                raise Refusal("model_denied", detail)
        return _AllowedModel(self, name)

    async def _answer(self, name: str, question: Question) -> str:
        settings = self._settings
        if len(question.data) > settings.prompt_chars:
            detail = f"These tools come to over {settings.prompt_chars:,} characters, the most for a model."
            raise Refusal("prompt_too_large", f"{detail} Narrow `sources` or `tools`.", 413)
        if self._busy >= settings.concurrency:
            raise Abort(unavailable("overloaded", "As many questions as the limit allows are with the models."))
        self._busy += 1
        try:
            async with asyncio.timeout(self._deadline):
                model = self._host_models.get(name) or self._provider(name)
                return await model.answer(question)
        except Abort:
            raise
        except TimeoutError:
            raise ModelFailed(f"`{name}` took too long") from None
        except Exception as error:
            # Only the error's type is logged, since its message could quote the prompt.
            log.error("The model %s raised %s", name, type(error).__name__)
            raise ModelFailed(f"`{name}` failed") from None
        finally:
            self._busy -= 1

    def _provider(self, name: str) -> ProviderModel:
        if self._http is None:
            # An operator wrote the address, and it is often that of a local server.
            self._http = Egress().client(allow_private=True, timeout=self._deadline, max_bytes=_REPLY_BYTES)
        return ProviderModel(name=name, spec=self._settings.models[name], http=self._http, vault=self._vault)

    async def aclose(self) -> None:
        http, self._http = self._http, None
        if http:
            await http.aclose()


@dataclass(frozen=True)
class _AllowedModel:
    models: Models
    name: str

    async def answer(self, question: Question) -> str:
        return await self.models._answer(self.name, question)
