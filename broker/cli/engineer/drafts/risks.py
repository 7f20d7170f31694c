"""Guesses which routes to refuse and which need approval. To add a reason, add a function to a table at the end."""

import re
from collections.abc import Callable, Iterable
from itertools import takewhile

from broker.matrix.route_facts import RouteFacts
from broker.matrix.verbs import BULK, DELETING, DESTRUCTIVE, WRITING, unjoined, vocabulary, writes
from broker.tools.ranking.words import words_in

_CREDENTIALS = re.compile(
    r"(password|passwd|passkey|token|secret|credential|key|apikey|session|admin|superuser)s?|administration|sudo"
    r"|impersonate|log(in|out)|sign(in|out|up)|register|o?auth|authorize|sso|saml|scim|mfa|fa|t?otp"
)
_CREDENTIAL_FIELDS = vocabulary("password passwd secret superuser admin")
_ACCESS = re.compile(
    r"(role|permission|privilege|member|membership|collaborator|invite|invitation|owner|ownership|acl|grant"
    r"|maintainer|moderator)s?|rbac|iam|chown|promote|demote|elevate|revoke|(un)?ban|kick|(un)?suspend"
)
_HOOKS = re.compile(r"(web)?hooks?")
# A route changes access if one of these is its target. Earlier in a path they only lead to something else.
_PEOPLE = re.compile(r"(user|account|share)s?|me|access|sharing|staff|join|leave")
_OWN_ACCOUNT = re.compile(r"(user|account|profile|setting|preference)s?|me|self")
_ACCESS_FIELDS = re.compile(
    r"(new_|is_|user_|org_|team_)?(role|permission|owner|member|collaborator|scope|staff|acl)s?(_(id|name|email)s?)?"
    r"|access_(level|tags|blob|control)"
)
_SAFEGUARDS = re.compile(
    r"(protection|restriction|ruleset|manager|allowlist|whitelist)s?"
    r"|policy|policies|public|visibility|allowed"
)
_EMAIL_FIELDS = re.compile(r"(new_|user_|primary_|login_|recovery_)?e_?mail(_address)?")
_MONEY = re.compile(
    r"(pay|payout|payment|charge|refund|transfer|withdraw|withdrawal|deposit|purchase|invoice|topup|disbursement"
    r"|transaction|debit|credit|wallet|donation|budget|trade|bank|subscription|dispute|settlement)s?"
    r"|billing|checkout|orders|buy|sell"
)
_MONEY_FIELDS = vocabulary("amount balance cents currency iban")
_SQL = vocabulary("sql graphql gql cypher sparql shell rpc jsonrpc")
_RUNNING = vocabulary("exec execute eval invoke command commands script")
_SENDING = vocabulary("send resend publish deploy broadcast")
_FORWARDING = vocabulary("proxy passthrough forward")
_PREPOSITIONS = vocabulary("for of in on to from by with at")


def reason_to_refuse(facts: RouteFacts) -> str | None:
    """Returns the reason why no assistant should be given the route, if there is one."""
    return next((reason for reason, applies in _REFUSED.items() if applies(facts)), None)


def reason_to_ask(facts: RouteFacts) -> str | None:
    """Returns the reason why a person should approve each call, if there is one."""
    if not writes(facts):
        return None
    return next((reason for reason, applies in _APPROVED.items() if applies(facts)), None)


def _has_credentials(facts: RouteFacts) -> bool:
    tags = facts.summary.tags[:1] if facts.summary else ()
    if _any(_CREDENTIALS, [*facts.path_words, *words_in(" ".join(tags))]):
        return True
    if not writes(facts):
        return False
    named = {word for phrase in _phrases(facts) for word in phrase}
    return bool(named & {"password", "impersonate"} or _field_words(facts) & _CREDENTIAL_FIELDS)


def _changes_access(facts: RouteFacts) -> bool:
    if not writes(facts):
        return False
    named = [word for phrase in _phrases(facts) for word in phrase]
    if _any(_ACCESS, [*facts.path_words, *named, *facts.actions]) or _any(_PEOPLE, _target(facts)):
        return True
    return any(field.name.startswith("new_owner") for field in facts.fields)


def _changes_webhooks(facts: RouteFacts) -> bool:
    return writes(facts) and _any(_HOOKS, _said(facts))


def _changes_sign_in_email(facts: RouteFacts) -> bool:
    """Whoever sets the address can have the password reset."""
    if not writes(facts):
        return False
    for phrase in [facts.path_words, *_phrases(facts)]:
        if {"email", "emails"}.intersection(phrase):
            changes = facts.method in ("PUT", "PATCH") or {"change", "update", "set", "primary"}.intersection(phrase)
            if changes or _any(_OWN_ACCOUNT, facts.path_words):
                return True
    emails = [field.name for field in facts.fields if field.depth <= 1 and _EMAIL_FIELDS.fullmatch(field.name)]
    if any(name.startswith("new_") for name in emails):
        return True
    return bool(emails) and _any(_OWN_ACCOUNT, _target(facts))


def _runs_queries(facts: RouteFacts) -> bool:
    """Such a route can do what every other rule forbids."""
    named = [word for phrase in _phrases(facts) for word in phrase]
    if _SQL.intersection([*facts.last_words, *named]) or any("sql" in field.words for field in facts.fields):
        return True
    if not writes(facts):
        return False
    texts = {field.name for field in facts.fields if field.depth == 0}
    asks = {"query", "statement", "statements"}.intersection([*texts, *facts.last_words])
    return bool(_SQL.intersection(facts.path_words) or (asks and _SQL.intersection(facts.described)))


def _catches_all(facts: RouteFacts) -> bool:
    """One rule would open whatever lies behind it."""
    if facts.route.opaque or facts.last_words == ["mcp"]:
        return True
    last = facts.pattern.rstrip("/").rpartition("/")[2]
    name = last.strip("{}")
    if name == last or not (name in facts.route.slashes or name in ("path", "endpoint", "subpath", "rest")):
        return False
    said = [*facts.path_words, *(word for name in facts.names for word in name)]
    return not facts.segments or bool(_FORWARDING.intersection(said)) or facts.shares_handler


def _destroys(facts: RouteFacts) -> bool:
    if facts.method == "DELETE":
        return True
    switches = [field.words[0] for field in facts.fields if field.depth == 0]
    return bool(unjoined(_said(facts)) & DESTRUCTIVE or {*DELETING, "force", "overwrite"}.intersection(switches))


def _moves_money(facts: RouteFacts) -> bool:
    return _any(_MONEY, _said(facts)) or bool(_field_words(facts) & _MONEY_FIELDS)


def _sets_access(facts: RouteFacts) -> bool:
    if _any(_SAFEGUARDS, facts.path_words) or facts.last_words in (["block"], ["unblock"]):
        return True
    return any(field.depth <= 1 and _ACCESS_FIELDS.fullmatch(field.name) for field in facts.fields)


def _sets_email(facts: RouteFacts) -> bool:
    creates = facts.method == "POST" and facts.last_words and not {"update", "edit"}.intersection(_said(facts))
    # The address of a commit's author is only a line in that commit.
    is_commit = any(field.depth == 0 and field.name in ("author", "committer") for field in facts.fields)
    deepest = 0 if is_commit else 1
    return not creates and any(field.depth <= deepest and _EMAIL_FIELDS.fullmatch(field.name) for field in facts.fields)


def _runs_commands(facts: RouteFacts) -> bool:
    texts = {field.name for field in facts.fields if field.depth == 0}
    runs = _RUNNING.intersection(_said(facts)) or {"query", "call"}.intersection(facts.last_words)
    return bool(runs or texts & {"command", "script", "statement"})


def _sends(facts: RouteFacts) -> bool:
    leads = [name[0] for name in facts.names]
    return bool(_SENDING.intersection([*facts.last_words, *leads]) or {"email", "emails"}.intersection(_target(facts)))


def _phrases(facts: RouteFacts) -> list[list[str]]:
    """Returns each name up to its first preposition, since "Add a note for a member" changes no member."""
    return [list(takewhile(lambda word: word not in _PREPOSITIONS, name)) for name in facts.names]


def _said(facts: RouteFacts) -> list[str]:
    return [*facts.path_words, *(word for phrase in _phrases(facts) for word in phrase), *facts.actions]


def _target(facts: RouteFacts) -> list[str]:
    """Returns the last segment that is more than a verb, with the verbs after it: `users add` for /users/{id}/add."""
    found: list[str] = []
    for segment in reversed(facts.segments):
        found += segment
        if not (WRITING | BULK | {"block", "unblock"}).issuperset(segment):
            break
    return found


def _field_words(facts: RouteFacts) -> set[str]:
    return {word for field in facts.fields if field.depth <= 1 for word in field.words}


def _any(pattern: re.Pattern[str], words: Iterable[str]) -> bool:
    return any(map(pattern.fullmatch, words))


_REFUSED: dict[str, Callable[[RouteFacts], bool]] = {
    "a catch-all": _catches_all,
    "credentials or administration": _has_credentials,
    "changes where the product sends its events": _changes_webhooks,
    "changes who has access": _changes_access,
    "changes a sign-in email": _changes_sign_in_email,
    "runs SQL or the like": _runs_queries,
}
_APPROVED: dict[str, Callable[[RouteFacts], bool]] = {
    "destructive": _destroys,
    "money": _moves_money,
    "bears on access": _sets_access,
    "changes an email address": _sets_email,
    "runs a command or query": _runs_commands,
    "sends or publishes": _sends,
}
