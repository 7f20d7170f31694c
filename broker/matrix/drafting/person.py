"""Finds how to learn each actor's own account."""

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.drafting.solver import RouteSolver
from broker.matrix.expectations import ObjectKind
from broker.matrix.harness import Harness
from broker.matrix.names import (
    names_a_person,
    nouns_in,
    outline,
    snake,
)
from broker.matrix.objects import PERSON
from broker.matrix.records import (
    is_the_person,
    items_in,
)
from broker.matrix.rows import rows_of
from broker.matrix.sender import Attempted
from broker.matrix.waivers import UNDECIDED

ONESELF = ("me", "self", "whoami", "current", "user", "profile", "account")
IS_READABLE = f"{UNDECIDED}: the outsider can list and read the caller's. Say why that is meant, or remove this line."


async def find_person(harness: Harness, routes: list[str], solver: RouteSolver) -> ObjectKind:
    """Prefers a route that says who is calling, and then the table that has the caller's subject."""
    reads = [each for each in routes if each.startswith("GET ") and "{" not in each and outline(each)]
    kind = ObjectKind()
    for route in sorted(reads, key=lambda route: (*ONESELF, outline(route)[-1]).index(outline(route)[-1])):
        if outline(route)[-1] in ONESELF:
            result = await solver.solve(route)
            if result.answer and result.ok and isinstance(result.answer.data, dict):
                kind = ObjectKind(find=route)
                break
    else:
        subject = await harness.actors.subject(CALLER)
        for table, observed in (await harness.read()).items():
            is_of_people = names_a_person(table) or snake(table) == "account"
            if is_of_people and any(is_the_person(row, subject) for row in rows_of(observed)):
                kind = ObjectKind(table=table)
                break
    await harness.furnisher.add(PERSON, kind)
    if await _profiles_are_public(harness, routes, solver):
        return kind.model_copy(update={"readable": IS_READABLE})
    return kind


async def _profiles_are_public(harness: Harness, routes: list[str], solver: RouteSolver) -> bool:
    """True if the outsider reads the caller's profile, and is either shown less of it or can list everyone."""
    for route in routes if OUTSIDER in harness.stage.actors else ():
        segments = outline(route)
        is_a_profile = segments[-1:] == ("{}",) and segments.count("{}") == 1 and route.startswith("GET ")
        if not is_a_profile or not any(map(names_a_person, nouns_in(segments)[:1])):
            continue
        own = await solver.solve(route)
        if own.answer is None or not own.ok:
            continue
        seen = await harness.sender.send(Attempted(own.attempt.call, OUTSIDER))
        if not seen.ok:
            continue
        mine = harness.holdings[PERSON][CALLER]
        if set(mine) - {"subject"} - {name for item in items_in(seen.data) for name in item}:
            return True
        for listing in routes:
            if listing.startswith("GET ") and outline(listing) == segments[:-1]:
                return (await harness.sender.send(Attempted(harness.template(listing), OUTSIDER))).ok
    return False
