"""Where an effect goes, and what may be touched there."""

import re
from collections.abc import Iterable
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, Field

from broker.core.actor import Actor
from broker.core.model import Model

_NAME = r"[A-Za-z0-9][A-Za-z0-9_./-]{0,99}"
# The pattern is narrow so that every parser, including curl's, finds the same host in a URL.
_URL = re.compile(
    r"[a-z][a-z0-9+]*://([a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:\d{1,5})?(/(?!\.\.?(/|$))[\w.~%+:@=,-]*)*",
    re.ASCII,
)


def is_name(text: str) -> bool:
    return re.fullmatch(_NAME, text) is not None


def plain_url(url: str) -> str:
    # `urlsplit` raises for a bad IPv6 address, or a port that is too high.
    if len(url) > 2000 or not _URL.fullmatch(url) or urlsplit(url).port == 0:
        raise ValueError("must be a URL with a lower-case host, and no credential, query, fragment or dot segment")
    return url


def _pattern(text: str) -> str:
    if not re.fullmatch(r"[^\s\x00-\x1f?\[\]]{1,254}", text):
        raise ValueError("must be a name with no spaces, in which only * is special, such as fix/*")
    return text


def require_one_line(text: str) -> str:
    if re.search(r"[\x00-\x1f]", text):
        raise ValueError("must be one line, with no control characters")
    return text


Touches = Annotated[tuple[Annotated[str, AfterValidator(_pattern)], ...], Field(min_length=1, max_length=50)]
_Text = Annotated[str, Field(max_length=2000), AfterValidator(require_one_line)]


def _matches(pattern: str, name: str) -> bool:
    """This avoids `fnmatch`, which takes milliseconds to compile each pattern that an owner writes."""
    if "*" not in pattern:
        return name == pattern
    first, *middle, last = pattern.split("*")
    rest = name.removeprefix(first)
    for part in filter(None, middle):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return name.startswith(first) and rest.endswith(last)


def overlap(one: str, other: str) -> bool:
    """Whether some name matches both patterns."""
    if "*" not in one:
        return _matches(other, one)
    if "*" not in other:
        return _matches(one, other)
    # Whatever either wants in the middle fits inside the other's star, so only their ends can disagree.
    (start, *_, end), (other_start, *_, other_end) = one.split("*"), other.split("*")
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    return starts_agree and (end.endswith(other_end) or other_end.endswith(end))


def uncovered(patterns: Iterable[str], names: Iterable[str]) -> str | None:
    """The first of `names` that no pattern matches."""
    patterns = tuple(patterns)
    for name in names:
        if not any(_matches(pattern, name) for pattern in patterns):
            return name
    return None


class Destination(Model):
    """A named place where effects may go."""

    name: Annotated[str, Field(pattern=f"^{_NAME}$")]
    kind: str
    """Which adapter acts there."""
    url: Annotated[str, AfterValidator(plain_url)]
    touches: Touches
    """The branches, packages, environments or addresses that any effect there is kept to."""
    account: _Text = ""
    secret: _Text | None = None
    """The name of a secret in the vault."""
    tenant: _Text = ""
    owners: tuple[_Text, ...] = ()
    """The subjects who may grant permits."""
    needs_permit: bool = True
    options: dict[str, _Text] = {}
    revision: str = ""
    """The broker sets a new one at each change. Approvals and permits are for one revision."""
    by_operator: bool = True
    """The broker sets this. Only an operator's destination may have a private address."""

    @property
    def binding(self) -> str:
        """The name by which the vault binds a secret to this destination."""
        if self.tenant:
            return f"destination:{self.name}@{quote(self.tenant)}"
        return f"destination:{self.name}"

    def owned_by(self, actor: Actor) -> bool:
        """Only an owner in person counts. An assistant that acts for an owner does not."""
        return actor.in_person and actor.tenant == self.tenant and actor.subject in self.owners

    def shown(self) -> dict[str, str]:
        return self.model_dump(include={"name", "kind", "url", "account", "revision"})
