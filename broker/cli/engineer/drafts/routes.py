"""Suggests a rule and a tool for each of the product's routes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, groupby

from broker.cli.engineer.drafts.risks import reason_to_ask, reason_to_refuse
from broker.cli.engineer.drafts.text import one_line, scalar
from broker.core.model import METHODS
from broker.matrix.bulk import bulk_routes
from broker.matrix.route_facts import RouteFacts
from broker.matrix.verbs import writes
from broker.openapi import Summary, Unsupported
from broker.product.product import Product
from broker.product.routes import RouteInfo
from broker.tools.ranking.words import ROOT_SEGMENT, words_in

_HEALTH = re.compile(r".*/(healthz?|livez|readyz|ping)/?")
_TENANTS = ("orgs", "organizations", "workspaces", "tenants", "teams", "accounts", "projects", "repos")
# A model's API takes 64 characters, and a client puts its own prefix, such as `mcp__acme-staging__`, before the name.
_LONGEST_TOOL_NAME = 40
_VERBS = {"GET": "get", "POST": "create", "PUT": "set", "PATCH": "update"}


@dataclass(frozen=True)
class RouteDraft:
    """`refused` and `approved` give the reason for `non_delegable` and for an approval, where there is one."""

    facts: RouteFacts
    refused: str | None
    approved: str | None
    more_abilities: frozenset[str] = frozenset()
    can_be_called: bool = True
    """False if its OpenAPI cannot be read. A tool for it would stop the broker from starting."""

    @property
    def route(self) -> RouteInfo:
        return self.facts.route

    @property
    def summary(self) -> Summary | None:
        return self.facts.summary

    @cached_property
    def _nouns(self) -> list[str]:
        slugs = (_slug(" ".join(segment)) for segment in self.facts.segments)
        return [slug for slug in slugs if slug]

    @cached_property
    def family(self) -> str:
        tags = self.summary.tags if self.summary else ()
        # A generator may tag every route with the first segment of its path.
        if tags and _slug(tags[0]) and not ROOT_SEGMENT.fullmatch(tags[0]):
            return _slug(tags[0])
        if len(self._nouns) > 1 and self._nouns[0] in _TENANTS:
            # The family of /orgs/{org}/issues is `issues`.
            return self._nouns[1]
        return self._nouns[0] if self._nouns else "other"

    @property
    def is_health(self) -> bool:
        is_read = self.route.method == "GET" and not writes(self.facts)
        return is_read and _HEALTH.fullmatch(self.route.pattern) is not None

    @property
    def rule(self) -> str:
        if self.refused:
            return "{non_delegable: true}"
        if self.is_health and not self.route.pattern.count("{"):
            return "{public: true}"
        abilities = [self.family, *sorted(self.more_abilities - {self.family})]
        keys = [f"abilities: [{', '.join(map(scalar, abilities))}]"]
        reads_by_default = self.route.method in ("GET", "HEAD")
        if writes(self.facts) == reads_by_default:
            keys.append("base: write" if reads_by_default else "base: read")
        if self.approved:
            keys.append("approval: true")
        return f"{{{', '.join(keys)}}}"

    @property
    def note(self) -> str:
        if self.route.opaque:
            return "ALL of an app whose routes cannot be seen; divide it with `product.patterns`"
        title = one_line(self.summary.title)[:80] if self.summary else ""
        reason = self.refused or self.approved
        return f"{title} ({one_line(reason)})".lstrip() if reason else title

    @property
    def tool_name(self) -> str:
        name = _slug(self.facts.operation_name)
        if not name:
            verb = _VERBS.get(self.route.method, self.route.method.lower())
            name = "_".join([verb, *self._nouns])
        if len(name) <= _LONGEST_TOOL_NAME:
            return name
        return name[: _LONGEST_TOOL_NAME + 1].rsplit("_", 1)[0][:_LONGEST_TOOL_NAME]


def _slug(text: str) -> str:
    return "_".join(word for word in words_in(text) if word.isascii())


def drafts_of(product: Product) -> list[RouteDraft]:
    """Returns the drafts, sorted by family.

    Routes that share a name are left out, since no rule tells them apart. So are those that are no part of the API.
    """
    ambiguous = product.table.ambiguous()
    routes = [route for route in product.table.routes().values() if not (route.name in ambiguous or route.incidental)]
    every = [RouteFacts(product, route) for route in routes]
    alone = {facts: RouteDraft(facts, reason_to_refuse(facts), reason_to_ask(facts)) for facts in every}
    by_name = {facts.route.name: draft for facts, draft in alone.items()}
    for facts in every:
        alone[facts] = _as_strict_as_its_twin(alone[facts], by_name)
    drafts = dict(alone)
    for bulk, others in bulk_routes(every):
        drafts[bulk] = _as_strict_as(alone[bulk], [alone[each] for each in others])
    marked = (replace(each, can_be_called=_can_be_called(product, each.route)) for each in drafts.values())
    return sorted(marked, key=_place)


def _can_be_called(product: Product, route: RouteInfo) -> bool:
    try:
        product.signature(route.name)
    except Unsupported:
        return False
    return True


def _place(draft: RouteDraft) -> tuple[str, str, int]:
    return draft.family, draft.route.pattern, METHODS.index(draft.route.method)


def _as_strict_as_its_twin(draft: RouteDraft, by_name: dict[str, RouteDraft]) -> RouteDraft:
    """DRF gives a view both PUT and PATCH, and many documents hide one of them. It still takes the same fields."""
    other_method = {"PUT": "PATCH", "PATCH": "PUT"}.get(draft.route.method)
    twin = by_name.get(f"{other_method} {draft.route.pattern}")
    if draft.summary is not None or twin is None:
        return draft
    return replace(draft, refused=draft.refused or twin.refused, approved=draft.approved or twin.approved)


def _as_strict_as(bulk: RouteDraft, others: list[RouteDraft]) -> RouteDraft:
    for other in others:
        reason = f"in bulk, as strict as {other.route.name}"
        if other.refused and not bulk.refused:
            bulk = replace(bulk, refused=reason)
        if other.approved and not bulk.approved:
            bulk = replace(bulk, approved=reason)
    return replace(bulk, more_abilities=frozenset(other.family for other in others))


def by_family(drafts: Iterable[RouteDraft]) -> dict[str, list[RouteDraft]]:
    return {family: list(members) for family, members in groupby(drafts, lambda each: each.family)}


def rule_lines(drafts: Iterable[RouteDraft]) -> Iterator[str]:
    for family, members in by_family(drafts).items():
        yield from ("", f"## {family}")
        for each in members:
            line = f"# {scalar(each.route.name)}: {each.rule}"
            if each.note:
                line += f"  # {each.note}"
            yield line


def tool_lines(drafts: Iterable[RouteDraft], taken: set[str]) -> Iterator[str]:
    """Yields a commented-out tool for each draft that should have one, and adds the tools' names to `taken`."""
    for each in drafts:
        if each.summary is None or each.refused or each.is_health or not each.can_be_called:
            continue
        name = each.tool_name
        numbers = count(2)
        while name in taken:
            name = f"{each.tool_name}_{next(numbers)}"
        taken.add(name)
        sentence = one_line(each.summary.description).partition(". ")[0] or one_line(each.summary.title)
        yield from ("", f"# {scalar(name)}:", f"#   route: {scalar(each.route.name)}")
        if sentence:
            yield f"#   description: {scalar(sentence[:300].rstrip('.') + '.')}"
