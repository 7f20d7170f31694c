"""Reads what should happen from matrix.yaml and the files in matrix/. Nothing here comes from the rules under test."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from broker.config.files import PolicyError, YamlFile
from broker.core.model import Ability, Duration, Model, RouteName


def _listed(written: Any) -> Any:
    if isinstance(written, list | tuple | bool):
        return written
    return [written]


def _verdicts(written: Any) -> Any:
    if isinstance(written, bool):
        return written
    return [str(each) for each in _listed(written)]


Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Verdicts = Annotated[tuple[str, ...], BeforeValidator(_verdicts)]
Effect = Annotated[bool | tuple[str, ...], BeforeValidator(_listed)]
Reason = Annotated[str, Field(pattern=r"\S")]
CaseName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]


class Parts(Model):
    """The parts of a request. A value written as `$name` comes from `values` or from the fixture."""

    params: dict[str, JsonValue] = {}
    query: dict[str, JsonValue] = {}
    headers: dict[str, JsonValue] = {}
    """The keys are the names in the `headers.request` setting."""
    body: JsonValue = None

    @property
    def has_body(self) -> bool:
        return "body" in self.model_fields_set


class Case(Parts):
    """One changed fact: who calls, a part of the request, or whatever the fixture's function of this name does."""

    by: str | None = None
    """The actor who calls, in place of `caller`."""
    when: Literal["before", "approved"] = "before"
    """Whether the fact changes before approval is asked for, or between the approval and the call."""
    expect: Verdicts = ()
    """Each is `ok`, a status that the handler answers, or a refusal code of the broker's. Any one of them passes."""
    owner: dict[str, JsonValue] = {}
    """For `foreign-object`: the other placeholders as its owner would write them, such as their organization."""
    effect: Effect = False
    shows: Texts = ()
    hides: Texts = ()
    routes: Texts = ()
    """Patterns, with `*`, of the routes that take this case without naming it."""
    skip: Reason | None = None
    """Why this case cannot apply."""

    def over(self, under: "Case | None") -> "Case":
        """Returns `under`, with the keys that this case sets in place of its own."""
        if under is None:
            return self
        given = {name: getattr(self, name) for name in self.model_fields_set}
        if given:
            # Someone who writes a case out for one route wants it to run there, even if it is skipped elsewhere.
            given.setdefault("skip", None)
        return under.model_copy(update=given)


Cases = dict[CaseName, Annotated[Case, BeforeValidator(lambda written: {} if written is None else written)]]


class ObjectKind(Model):
    """How each actor comes by one object of a kind. A request then names its fields, as in `$note.id`."""

    create: RouteName | None = None
    """The route whose request makes one."""
    find: RouteName | None = None
    """The route that lists them, for an actor who cannot create one."""
    table: str | None = None
    """The table that holds them, if no route lists them."""
    row: dict[str, JsonValue] = {}
    """If no request can make one: the row that is put in `table` for each actor, with `$names` as in a request."""
    values: dict[str, dict[str, str | int]] = {}
    """For each actor, fields of their object. They choose it from what is found, or stand for it if nothing is."""
    readable: Reason | None = None
    """Why a stranger may read and refer to these objects, although not change them."""
    shared: Reason | None = None
    """Why these objects are nobody's own."""
    memberships: bool = False
    """`find` lists people's memberships. The id of each one's is then a field of theirs, as in `$person.member_id`."""

    @model_validator(mode="after")
    def _row_has_a_table(self) -> Self:
        if self.row and not self.table:
            raise ValueError("`row` needs the `table` to put it in")
        return self

    @property
    def is_open(self) -> bool:
        return bool(self.readable or self.shared)


class RouteExpectation(Parts):
    """A route's request that should succeed, or with `closed` the refusal that every request should get."""

    closed: Literal["non_delegable", "unlisted_route"] | None = None
    needs: tuple[Ability, ...] | None = None
    public: bool = False
    """The product answers it to anyone."""
    by: str | None = None
    """The actor who makes the allowed request, if the caller's role does not allow it."""
    approval: bool = False
    repeatable: bool = False
    effect: Effect | None = None
    """The observed things that change, or whether any does. By default, something does if it needs `write`."""
    shows: Texts = ()
    """Text that the answer holds when it is allowed, and never when it is refused."""
    given: Texts = ()
    """What happens at the start of each cell: the fixture's cases, routes' requests, and `TABLE.COLUMN=VALUE`."""
    refuses: dict[str, Annotated[str, BeforeValidator(str)]] = {}
    """For a probe, the status with which the handler refuses it, or else `nothing`, `hides …` or `allowed`."""
    untested: Reason | None = None
    """Why there is no request that succeeds. The route is then uncovered."""
    tools: dict[str, dict[str, JsonValue]] = {}
    """Arguments of a named tool that the request does not give."""
    skip: dict[Literal["tool", "call_api", "read_api", "python", "rest", "handler"], Reason] = {}
    """Ways in that cannot apply, and why."""
    cases: Cases = {}

    @model_validator(mode="after")
    def _open_or_closed(self) -> Self:
        if (self.closed is None) == (self.needs is None and not self.public):
            raise ValueError("say either what the route `needs`, such as [read], or that it is `closed` or `public`")
        if "allowed" in self.cases:
            raise ValueError("`allowed` is the route's own request; if that cannot be run, give the route a waiver")
        return self

    @property
    def changes(self) -> bool | tuple[str, ...]:
        if self.effect is not None:
            return self.effect
        return "write" in (self.needs or ())

    @property
    def writes(self) -> bool:
        return bool(self.changes) or self.approval or "write" in (self.needs or ())


class File(Model):
    values: dict[str, JsonValue] = {}
    """What `$name` stands for. A path's `{name}` takes the value of that name unless `params` has one."""
    marks: dict[str, Texts] = {}
    """For each actor, text that no other actor may be shown."""
    objects: dict[Annotated[str, Field(pattern=r"^\w+$")], ObjectKind] = {}
    """The kinds of object, each after those that its requests name."""
    cases: Cases = {}
    routes: dict[RouteName, RouteExpectation] = {}
    waivers: dict[str, Reason] = {}
    """Routes and tools that have no cell, findings that are meant, and side effects, each with the reason."""
    settle: Duration = 5
    """How long to wait for work that a call leaves running, before looking."""


@dataclass
class Expectations:
    values: dict[str, Any] = field(default_factory=dict)
    marks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    objects: dict[str, ObjectKind] = field(default_factory=dict)
    cases: dict[str, Case] = field(default_factory=dict)
    routes: dict[str, RouteExpectation] = field(default_factory=dict)
    waivers: dict[str, str] = field(default_factory=dict)
    settle: float = 0
    origins: dict[tuple[str, str], str] = field(default_factory=dict)
    """The file and line of each entry, by its section and key."""

    @classmethod
    def read(cls, paths: Iterable[Path]) -> Self:
        whole = cls()
        for path in paths:
            whole._add(YamlFile.read(path))
        return whole

    def _add(self, source: YamlFile) -> None:
        file = source.parse(File, {key: value for key, value in source.data.items() if value is not None})
        self.settle = max(self.settle, file.settle)
        for actor, marks in file.marks.items():
            self.marks[actor] = (*self.marks.get(actor, ()), *marks)
        for section in ("values", "objects", "cases", "routes", "waivers"):
            for key, value in getattr(file, section).items():
                first = self.origins.get((section, key))
                if first:
                    raise PolicyError(source.origin(section, key), f"`{key}` is repeated from {first}; keep one")
                getattr(self, section)[key] = value
                self.origins[section, key] = source.origin(section, key)


def read_expectations(policies: Path, *, drafting: bool = False) -> Expectations:
    main = policies / "matrix.yaml"
    if not main.exists() and not drafting:
        raise PolicyError(str(main), "no such file; `broker matrix MODULE:APP --init` drafts it")
    return Expectations.read([main, *sorted((policies / "matrix").glob("[!.]*.yaml"))])
