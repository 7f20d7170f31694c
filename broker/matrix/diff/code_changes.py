"""Compares the code behind a route that is open on both sides: its guards, its sign-in, its handler and its checks."""

from collections.abc import Iterator

from broker.matrix.diff.authority import Authority, Check, GuardIdentity, OpenRoute
from broker.matrix.diff.change import Change, Direction, code, shown
from broker.matrix.diff.lost_checks import LostChecks


class CodeComparison:
    def __init__(self, base: Authority, head: Authority) -> None:
        self._gone = set(base.definitions) - set(head.definitions)
        self._come = set(head.definitions) - set(base.definitions)
        self._lost = LostChecks(base, head)

    def changes(self, name: str, old: OpenRoute, new: OpenRoute) -> Iterator[Change]:
        found = [*_sign_in_changes(old, new), *_guard_changes(old, new), *self._behind_guards(old, new)]
        handler = list(self._handler(old, new))
        lost = self._lost.between(old.handler_unit, new.handler_unit)
        # Another handler has other checks, which need no naming.
        if lost and not any(direction == "widened" for direction, _ in handler):
            handler = [("widened", _loss_in_words(each)) for each in lost]
        for direction, sentence in dict.fromkeys(found + handler):
            yield Change(direction, "handlers", name, sentence)

    def _behind_guards(self, old: OpenRoute, new: OpenRoute) -> Iterator[tuple[Direction, str]]:
        """Compares what each guard calls and reads, if the guard itself is as it was."""
        for guard in old.guards:
            alike = [each for each in new.guards if (each.code, each.arguments) == (guard.code, guard.arguments)]
            losses = [self._lost.between(guard.unit, each.unit) for each in alike]
            for lost in min(losses, key=len, default=[]):
                verb = "reads" if lost.kind == "constant" else "runs"
                yield (
                    "widened",
                    f"Its guard {shown(guard.name)} {verb} {shown(lost.place)}, which has changed, and may let more "
                    "through.",
                )

    def _handler(self, old: OpenRoute, new: OpenRoute) -> Iterator[tuple[Direction, str]]:
        before, after = old.handler, new.handler
        if before == after:
            return
        if before and after and before.name == after.name:
            yield (
                "neutral",
                f"The code of its handler, {shown(after.name)}, has changed. `broker matrix` tests its checks.",
            )
            return
        was, now = (shown(each.name) if each else "an app that the broker cannot read" for each in (before, after))
        sentence = f"It was served by {was}, and is now served by {now}."
        if before and after and before.code == after.code:
            yield "neutral", sentence
        elif before and after and self._has_moved(before.name, after.name):
            yield "neutral", f"{sentence} Its code has changed too. `broker matrix` tests its checks."
        else:
            yield "widened", sentence

    def _has_moved(self, old: str, new: str) -> bool:
        """Whether each part has left its module, and one of its name is new in another. A swap leaves both in place."""
        before, after = old.split(", "), new.split(", ")
        if len(before) != len(after):
            return False
        for was, now in zip(before, after, strict=True):
            if was != now and (_local_name(was, self._gone) or was) != _local_name(now, self._come):
                return False
        return True


def _loss_in_words(lost: Check) -> str:
    if lost.kind == "constant":
        return f"The constant {shown(lost.place)}, which a check behind it reads, has changed."
    if lost.kind == "result":
        return f"What {shown(lost.place)} returns has changed, and a check behind it depends on that."
    return f"In {shown(lost.place)}, the check {code(lost.text)} is gone, has changed, or can now be passed by."


def _local_name(name: str, definitions: set[str]) -> str | None:
    """Returns a dotted name without its module, if it is one of the definitions or lies within one."""
    parts = name.split(".")
    for end in range(2, len(parts) + 1):
        if ".".join(parts[:end]) in definitions:
            return ".".join(parts[end - 1 :])
    return None


def _guard_changes(old: OpenRoute, new: OpenRoute) -> Iterator[tuple[Direction, str]]:
    lost, added = _not_among(old.guards, new.guards), _not_among(new.guards, old.guards)
    for guard in lost:
        namesakes = [each for each in added if each.name == guard.name]
        if not namesakes:
            yield "widened", f"It is no longer guarded by {shown(guard.name)}."
        elif any(each.code == guard.code for each in namesakes):
            yield "widened", f"Its guard {shown(guard.name)} is now given other values."
        else:
            yield "widened", f"The logic of its guard {shown(guard.name)} has changed, and may let more through."
    changed = {guard.name for guard in lost}
    for guard in added:
        if guard.name not in changed:
            yield "neutral", f"It is now guarded by {shown(guard.name)}."


def _not_among(guards: list[GuardIdentity], others: list[GuardIdentity]) -> list[GuardIdentity]:
    """A guard that has only been renamed, or moved to another module, does what it did."""
    known = {(each.code, each.arguments) for each in others}
    return [each for each in guards if (each.code, each.arguments) not in known]


def _sign_in_changes(old: OpenRoute, new: OpenRoute) -> Iterator[tuple[Direction, str]]:
    for way in new.security or [[]]:
        if old.security and not any(set(earlier) <= set(way) for earlier in old.security):
            was = " or ".join(map(_in_words, old.security))
            yield "widened", f"The `security` in its OpenAPI asked for {was}, and now takes {_in_words(way)}."


def _in_words(way: list[str]) -> str:
    return " with ".join(map(code, way)) or "no credential"
