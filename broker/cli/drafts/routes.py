"""A suggested rule and tool for each of the product's routes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, groupby

from broker.cli.drafts.text import one_line, scalar
from broker.core.model import METHODS
from broker.hosts.host import Host
from broker.hosts.routes import HostRoute
from broker.ranking.words import runs, words
from broker.signatures import Summary

ROOT_SEGMENT = re.compile(r"api|rest|v\d+(\.\d+)?")
_HEALTH = re.compile(r".*/(healthz?|livez|readyz|ping)/?")
_TENANTS = ("orgs", "organizations", "workspaces", "tenants", "teams", "accounts", "projects", "repos")
_GUARDED = re.compile(
    r"(password|passwd|passkey|token|secret|credential|key|apikey|session|admin|superuser)s?|administration|sudo"
    r"|impersonate|log(in|out)|sign(in|out|up)|register|o?auth|authorize|sso|saml|scim|mfa|fa|t?otp"
)
# Reading these is ordinary, and changing them decides who has access.
_GUARDED_WRITES = re.compile(r"(role|permission|member|membership|collaborator|invite|invitation|(web)?hook|user)s?|me")
_GUARDED_FIELDS = re.compile(r"password|secret|superuser|admin")
_VERBS = {"GET": "get", "POST": "create", "PUT": "set", "PATCH": "update"}


@dataclass(frozen=True)
class Draft:
    route: HostRoute
    summary: Summary | None

    @cached_property
    def _nouns(self) -> list[str]:
        segments = self.route.pattern.lower().split("/")
        return [
            _slug(each) for each in segments if _slug(each) and "{" not in each and not ROOT_SEGMENT.fullmatch(each)
        ]

    @cached_property
    def family(self) -> str:
        if self.summary and self.summary.tags and (tag := _slug(self.summary.tags[0])):
            return tag
        nested = len(self._nouns) > 1 and self._nouns[0] in _TENANTS
        return self._nouns[nested] if self._nouns else "other"

    @cached_property
    def guarded(self) -> bool:
        """Whether it looks like credentials or administration."""
        named = _words(*self._nouns, self.family)
        if any(map(_GUARDED.fullmatch, named)):
            return True
        if self.route.method in ("GET", "HEAD"):
            return False
        fields = _words(*self.summary.parameter_names) if self.summary else []
        last = _words(*self._nouns[-1:])
        return any(map(_GUARDED_WRITES.fullmatch, last)) or any(map(_GUARDED_FIELDS.fullmatch, fields))

    @property
    def is_health(self) -> bool:
        return self.route.method == "GET" and _HEALTH.fullmatch(self.route.pattern) is not None

    @property
    def rule(self) -> str:
        if self.guarded:
            return "{non_delegable: true}"
        if self.is_health and not self.route.pattern.count("{"):
            return "{public: true}"
        return f"{{abilities: [{scalar(self.family)}]{', approval: true' if self.route.method == 'DELETE' else ''}}}"

    @property
    def note(self) -> str:
        if self.route.opaque:
            return "ALL of an app whose routes cannot be seen; divide it with `product.patterns`"
        return one_line(self.summary.title)[:80] if self.summary else ""

    @property
    def tool_name(self) -> str:
        method, id = self.route.method, self.summary.operation_id if self.summary else ""
        # FastAPI follows the function's name with the path and the method.
        tail = re.sub(r"\W", "_", self.route.pattern) + "_" + method.lower()
        name = _slug(id.removesuffix(tail)) if not id.startswith("_lambda_") else ""
        return (name or "_".join([_VERBS.get(method, method.lower()), *self._nouns]))[:58]


def _words(*texts: str) -> list[str]:
    return [word for text in texts for run in runs(text) for word in words(run)]


def _slug(text: str) -> str:
    return "_".join(word for word in _words(text) if word.isascii())


def drafts_of(host: Host) -> list[Draft]:
    """By family. Those that share a name are left out, since no rule could tell them apart."""
    routes = (route for name, route in host.table.routes().items() if name not in host.table.ambiguous())
    drafts = [Draft(route, host.summary(route.name)) for route in routes]
    return sorted(drafts, key=lambda each: (each.family, each.route.pattern, METHODS.index(each.route.method)))


def by_family(drafts: Iterable[Draft]) -> dict[str, list[Draft]]:
    return {family: list(members) for family, members in groupby(drafts, lambda each: each.family)}


def rule_lines(drafts: Iterable[Draft]) -> Iterator[str]:
    for family, members in by_family(drafts).items():
        yield from ("", f"## {family}")
        for each in members:
            yield f"# {scalar(each.route.name)}: {each.rule}" + (f"  # {each.note}" if each.note else "")


def tool_lines(drafts: Iterable[Draft], taken: set[str]) -> Iterator[str]:
    """Adds the names that it uses to `taken`."""
    for each in drafts:
        if each.summary is None or each.guarded or each.is_health:
            continue
        names = (each.tool_name + (f"_{number}" if number > 1 else "") for number in count(1))
        taken.add(name := next(name for name in names if name not in taken))
        sentence = one_line(each.summary.description).partition(". ")[0] or one_line(each.summary.title)
        yield from ("", f"# {scalar(name)}:", f"#   route: {scalar(each.route.name)}")
        if sentence:
            yield f"#   description: {scalar(sentence[:300].rstrip('.') + '.')}"
