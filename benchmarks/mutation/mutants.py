"""The mutants of one product, as its mutants.yaml lists them."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from ruamel.yaml import YAML


class MutationError(Exception):
    """The run cannot go on, and the message says why."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Edit(Strict):
    """Replaces the expression `find` with `put`. Without `find`, it adds the statement `put` at the scope's end."""

    file: str
    scope: str = ""
    """A function or class, such as `Caller.reading`. By default, the whole file."""
    find: str | None = None
    put: str
    occurrence: int | None = Field(None, ge=1)
    """Which one to replace, from 1, if the scope has the expression more than once."""

    @property
    def module(self) -> str:
        return self.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


class Mutant(Strict):
    name: str
    edits: list[Edit] = []
    route: str = ""
    """The route on which the mutant shows, as the broker names it."""
    input: str = ""
    """The input that the check is about, if the route's path does not hold it."""
    requests: list[str] = []
    """Each is `ACTOR METHOD PATH`, and perhaps a JSON body. The last one's reply tells the mutant from the original."""
    shows: str = "^2"
    """A regular expression that is found in `STATUS BODY` of that reply, and only under the mutant."""
    excluded: str = ""
    """Why removing this check gives nobody more authority."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.excluded and not (self.edits and self.route and self.requests):
            raise ValueError(f"{self.name} needs `edits`, `route` and `requests`, or a reason in `excluded`")
        return self


class OwnFault(Strict):
    """A fault of the unchanged product. `requests` and `shows` prove it, as they do a mutant."""

    name: str
    cells: list[str]
    """The ids of the cells that it turns red."""
    requests: list[str] = Field(min_length=1)
    shows: str
    first_shows: str = ""
    """What the reply to the first request must match too, as when that is a refusal which has an effect."""


def read_faults(folder: Path) -> list[OwnFault]:
    path = folder / "faults.yaml"
    return [OwnFault.model_validate(each) for each in YAML(typ="safe").load(path)] if path.exists() else []


class MutantsFile(Strict):
    app: str
    """The product, as MODULE:APP."""
    setup: list[str] = []
    """Requests that make the objects which the mutants' requests name. The matrix is not given these."""
    mutants: list[Mutant]

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [mutant.name for mutant in self.mutants]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two mutants are named {name}")
        return self

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate(YAML(typ="safe").load(folder / "mutants.yaml"))
