"""Defines the rule for a route, and decides whether it lets an actor call that route."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    WithJsonSchema,
    model_validator,
)

from broker.core.accept import Accept
from broker.core.actor import Actor
from broker.core.ids import digest
from broker.core.model import Ability, Duration, Jmespath, Model, Rate, RouteName, did_you_mean
from broker.core.outcome import Outcome, refused
from broker.core.request import PLACEHOLDER
from broker.core.secret_names import plain
from broker.core.template import TextTemplate

FieldName = Annotated[str, Field(min_length=1, max_length=200)]
_FACTS = ("path", "query", "body", "terms")
# No value can stand in the host, so a request never chooses the site that a link leads to.
_LINK_START = re.compile(r"/(?![/\\])|https?://[^/{}\\]+/")


def _template(written: object) -> TextTemplate:
    if not isinstance(written, str):
        raise ValueError("this is text with expressions in braces; put it in quotes")
    return TextTemplate(written)


Template = Annotated[
    TextTemplate,
    PlainValidator(_template),
    PlainSerializer(lambda template: template.text),
    WithJsonSchema({"type": "string"}),
]


def _check_roots(key: str, roots: Collection[str], known: Collection[str] = _FACTS) -> None:
    for root in sorted(roots):
        if root not in known:
            fix = did_you_mean(root, known) or f"; write one such as body.{root}"
            raise ValueError(f"`{key}` reads `{root}`, which is none of {', '.join(known)}{fix}")


class People(Model):
    """Whoever has one of the roles, or is one of the subjects."""

    roles: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Whoever has one of these roles."""
    subjects: tuple[str | int, ...] = ()
    """Whoever is one of these people. With `roles`, either is enough."""

    def includes(self, person: Actor) -> bool:
        if not person.in_person:
            return False
        return not person.roles.isdisjoint(self.roles) or person.subject in map(str, self.subjects)


class Approvers(People):
    check: RouteName | None = None
    """A listed read that must answer the approver. With `roles` or `subjects`, it is needed as well."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if not (self.roles or self.subjects or self.check):
            raise ValueError("`by` names nobody; give it `roles`, `subjects` or `check`")
        for key in self.model_fields_set:
            if not getattr(self, key):
                raise ValueError(f"`{key}` is empty; give it a value, or remove it")
        return self

    def in_words(self, params: Mapping[str, str] | None = None) -> str:
        """Such as `someone with the role finance`. `params` fill in the placeholders of the `check`."""
        named = []
        if self.roles:
            named.append(f"someone with the role {' or '.join(self.roles)}")
        if self.subjects:
            named.append(f"the account {' or '.join(map(str, self.subjects))}")
        words = ", or ".join(named) or "someone"
        if self.check is None:
            return words
        path = PLACEHOLDER.sub(lambda found: (params or {}).get(found[1], found[0]), self.check.partition(" ")[2])
        return f"{words} who can read {path}"


class ApprovalSpec(Model):
    terms: RouteName | None = None
    """A listed read, made as the caller, whose JSON the person approves. By default the object that the path names."""
    select: Jmespath | None = None
    """JMESPath that narrows the terms. Leave out whatever differs between reads, such as a timestamp."""
    expires: Duration = 15 * 60
    """The time from the request within which it must be both approved and used."""
    when: Jmespath | None = None
    """JMESPath over `path`, `query`, `body` and `terms`. A call runs freely only if this is false beyond doubt."""
    after: Rate | None = None
    """A rate, such as `20/h`. So many calls run freely for each person, and the rest ask."""
    by: Approvers | None = None
    """Who decides in place of the requester."""
    count: Annotated[int, Field(ge=1, le=10, strict=True)] = 1
    """How many of those people must approve, up to 10."""
    links: dict[FieldName, Template] = {}
    """For fields of the terms, where the product shows them. In a list, `item` is each of its items."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in self.model_fields_set & {"when", "after", "by"}:
            if getattr(self, key) is None:
                raise ValueError(f"`{key}` is empty; give it a value, or remove it")
        if self.when:
            _check_roots("when", self.when.roots)
        if self.count > 1 and self.by is None:
            raise ValueError("`count` needs `by`, which says who those people are")
        if self.by and self.by.subjects and not self.by.roles and len(set(map(str, self.by.subjects))) < self.count:
            raise ValueError(f"`count` is {self.count}, and `by` names fewer people")
        for link in self.links.values():
            _check_roots("links", link.roots, (*_FACTS, "item"))
            if not _LINK_START.match(link.text):
                raise ValueError("a link is a path that starts with a slash, or an http address with a fixed host")
        return self

    @property
    def always_asks(self) -> bool:
        return self.when is None and self.after is None


class VerifySpec(Model):
    """Expressions see `read` (this route's answer), the write's `path`, `query`, `body`, `response` and `run_key`."""

    route: RouteName
    """A listed read, made as the caller. It gets the write's path parameters."""
    params: dict[str, Jmespath] = {}
    """JMESPath for more values of that route's placeholders, or else of its query."""
    shows: Jmespath
    """JMESPath that is true when the effect is there."""
    absent: Jmespath | None = None
    """JMESPath that is true when the answer proves that the effect is not there."""


class RouteLimits(Model):
    rate: Rate | None = None
    """How often one actor may call this route, in each process."""
    concurrency: PositiveInt | None = None
    """How many of one actor's calls of this route may run at once, in each process."""
    request_bytes: PositiveInt | None = None
    """The largest body for this route, in place of the general limit."""


def _approval(written: Any) -> Any:
    """`approval: true` is short for an approval with all its defaults."""
    if written is True:
        return {}
    if written is False:
        return None
    return written


class RuleSpec(Model):
    """One entry of routes.yaml."""

    public: bool = False
    """Needs no ability, and lets an unknown Bearer token through to the product."""
    non_delegable: bool = False
    """Refused to every delegated credential. It takes no other key."""
    abilities: tuple[Ability, ...] = ()
    """The abilities that a caller needs in addition to the base ability."""
    base: Literal["read", "write"] | None = None
    """The base ability: `read` or `write`. By default `read` for GET and HEAD, else `write`."""
    subjects: Literal["all"] | tuple[str | int, ...] | None = None
    """A list of who may call, or `all`. Use it where no handler of the product's decides that."""
    pin: Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{32}$")] | None = None
    """The reviewed definition of an upstream tool, as `broker upstreams` prints it. Any other is refused."""
    accept: Accept | None = None
    """The fields and values that a request may carry."""
    approval: Annotated[
        ApprovalSpec | None, BeforeValidator(_approval, json_schema_input_type=ApprovalSpec | bool | None)
    ] = None
    """A person must approve the call. Write `true`, or any of its keys."""
    check: RouteName | None = None
    """A listed read that asks the product whether the caller may see the object. By default GET on the same pattern."""
    summary: Template | None = None
    """The line that tells one call from another in the console, with JMESPath in braces."""
    verify: VerifySpec | None = None
    """A read that looks for a write's effect afterwards."""
    repeatable: bool = False
    """Identical writes without a key are intended, so they are not treated as duplicates."""
    sensitive: bool = False
    """Keeps bodies out of the ledger and the logs."""
    hide: tuple[FieldName, ...] = ()
    """Fields that are removed from the answer, at any depth and on every way in."""
    show: tuple[FieldName, ...] = ()
    """Fields that are let through although their name or schema says that they are secret."""
    limits: RouteLimits | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_blank_limit(cls, data: Any) -> Any:
        """`approval:` with nothing after it would otherwise mean no approval."""
        written = data if isinstance(data, dict) else {}
        accept = written["accept"] if isinstance(written.get("accept"), dict) else {}
        for key, value in (*written.items(), *accept.items()):
            if value is None:
                raise ValueError(f"`{key}` is empty; give it a value, or remove it")
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        others = sorted(self.model_dump(exclude_defaults=True).keys() - {"non_delegable"})
        if self.non_delegable and others:
            raise ValueError(f"a non_delegable route is never called, so `{others[0]}` has no effect; remove one")
        if self.public and self.abilities:
            raise ValueError("a public route needs no abilities; remove `public` or `abilities`")
        if self.sensitive and self.verify and re.search(r"(?<![.\w])(body|response)\b", self.verify.model_dump_json()):
            raise ValueError("a sensitive rule stores no body, so its `verify` cannot read `body` or `response`")
        if self.summary:
            _check_roots("summary", self.summary.roots)
        shown = {plain(name) for name in self.show}
        for name in self.hide:
            if plain(name) in shown:
                raise ValueError(f"`{name}` is in both `hide` and `show`; remove one")
        return self

    @property
    def reads(self) -> list[str]:
        """The routes of its `check`, `terms`, `by` and `verify`."""
        routes = []
        if self.check:
            routes.append(self.check)
        if self.approval and self.approval.terms:
            routes.append(self.approval.terms)
        if self.approval and self.approval.by and self.approval.by.check:
            routes.append(self.approval.by.check)
        if self.verify:
            routes.append(self.verify.route)
        return routes


@dataclass(frozen=True)
class Rule:
    """A spec bound to its route. `origin` is the file and line where it is written."""

    route: str
    spec: RuleSpec
    origin: str

    @cached_property
    def method(self) -> str:
        return self.route.partition(" ")[0]

    @cached_property
    def pattern(self) -> str:
        return self.route.partition(" ")[2]

    @cached_property
    def base(self) -> str:
        if self.spec.base:
            return self.spec.base
        return "read" if self.method in ("GET", "HEAD") else "write"

    @cached_property
    def needs(self) -> frozenset[str]:
        return frozenset() if self.spec.public else frozenset((self.base, *self.spec.abilities))

    @cached_property
    def write(self) -> bool:
        return self.base == "write" or self.spec.approval is not None

    @cached_property
    def subjects(self) -> frozenset[str] | None:
        """The subjects who may call, or None if anyone may."""
        return frozenset(map(str, self.spec.subjects)) if isinstance(self.spec.subjects, tuple) else None

    @cached_property
    def digest(self) -> str:
        # Defaults are left out, so that a key added in a later release leaves open approvals valid.
        # So is the wording, which changes nothing of what may be done.
        wording: Any = {"summary": True, "approval": {"links"}}
        return digest(self.route, self.spec.model_dump(mode="json", exclude_defaults=True, exclude=wording))


def decide(route: str | None, rule: Rule | None, actor: Actor, *, abilities: bool = True) -> Outcome | None:
    """Returns the refusal that the rule gives this actor, or None. `route` is None if the router has no such route.

    Without `abilities`, the credential's ceiling is left out of the decision.
    """
    if route is None:
        return refused("unlisted_route", "No route that is open to assistants has this method and path.")
    if rule is None:
        return refused("unlisted_route", f"{route} is not open to assistants.")
    if rule.spec.non_delegable:
        return refused("non_delegable", f"{route} cannot be delegated. Only the person, signed in, can do this.")
    if rule.subjects is not None and actor.subject not in rule.subjects:
        return refused("subject_denied", f"{route} is open only to the people that its rule names.")
    if not abilities:
        return None
    missing = actor.lacks(rule.needs)
    if missing:
        detail = f"This credential lacks {', '.join(sorted(missing))}. Only its owner can grant more."
        return replace(refused("missing_ability", detail), missing=missing)
    return None
