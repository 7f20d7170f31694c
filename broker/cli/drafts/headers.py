"""A first `headers.request`, so that the generic tools can send the headers that the routes declare."""

from collections.abc import Collection, Iterable, Iterator

from broker.cli.drafts.routes import Draft
from broker.cli.drafts.text import scalar
from broker.config.settings import Settings
from broker.gate.headers import BoundHeaders
from broker.hosts.host import Host
from broker.signatures import Unsupported
from broker.signatures.operation import header_key
from broker.signatures.styles import Parameter
from broker.tools.headers import can_be_listed, is_brokers, is_credential_like, new_argument


def header_lines(drafts: Iterable[Draft], host: Host, credentials: Collection[str]) -> Iterator[str]:
    """`credentials` are the names in which the product is known to take one."""
    withheld = set(map(header_key, credentials))
    headers: dict[str, str] = {}
    for each in _declared(drafts, host):
        key = header_key(each.name)
        if key in withheld or is_brokers(key) or is_credential_like(each.name) or not can_be_listed(each.name):
            continue
        if each.required or _is_bound(key):
            headers.setdefault(key, each.name)
    if not headers:
        return
    yield from ("", "## The routes declare these headers. Each becomes an argument whose value an assistant chooses,")
    yield from ("## so remove any that the product trusts without checking it.", "headers:", "  request:")
    taken: set[str] = set()
    for _, header in sorted(headers.items()):
        argument = new_argument(header, taken)
        taken.add(argument)
        yield f"    {scalar(argument)}: {scalar(header)}"


def _declared(drafts: Iterable[Draft], host: Host) -> Iterator[Parameter]:
    for draft in drafts:
        if draft.refused:
            continue
        try:
            signature = host.signature(draft.route.name)
        except Unsupported:
            continue
        if signature:
            yield from signature.operation.headers


def _is_bound(name: str) -> bool:
    """Approvals bind whatever the setting lists, and a header such as X-Request-Id differs at each sending."""
    declared, _ = BoundHeaders(Settings()).split({"headers": [(name.encode(), b"")]}, (), [name])
    return bool(declared)
