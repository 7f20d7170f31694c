"""Finds the state that a route needs its object in. Often only a worker or a payment would put it there."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from broker.matrix.actors import OUTSIDER
from broker.matrix.drafting.solver import RouteSolver
from broker.matrix.harness import Harness
from broker.matrix.isolation import MatrixError
from broker.matrix.names import STATES, table_called, words_of
from broker.matrix.objects import PERSON
from broker.matrix.rows import rows_of
from broker.matrix.scratch import described_table
from broker.matrix.sender import Answer, Attempted
from broker.matrix.states import KnownStates
from broker.matrix.values import NoValue

_MOST_TRIED = 30


async def find_needed_states(harness: Harness, solver: RouteSolver) -> None:
    """Gives a route such as /runs/stop the `given` of `runs.status=running`."""
    await harness.reset()
    states = list(_states(harness, await harness.read()))
    for route, result in (await solver.solve_all()).items():
        if result.answer is None or solver.is_complete(result) or result.is_empty:
            continue
        named = [state for kind, state in states if f"${kind}." in repr(result.attempt.call)]
        # What is within an object may hold it up, as a run that is going on does the deletion of its project.
        tried = list(dict.fromkeys([*named, *(state for _, state in states)])) if "$" in repr(result.attempt) else []
        # The search may have given up the right id, which was refused, for a wrong one that the route passes over.
        first = solver.search_for(route, solver.offers.get(route)).first_guess()
        calls = [result.attempt.call] if first == result.attempt.call else [result.attempt.call, first]
        for call, state in product(calls, tried[:_MOST_TRIED]):
            attempt = replace(result.attempt, call=call, after=(harness.sender.earlier(state),))
            try:
                answer = await harness.sender.send(attempt)
            except (MatrixError, NoValue):
                # A constraint rules this state out, or the caller lacks an object that the guess names.
                continue
            is_better = answer.ok and (bool(answer.changes) or not result.ok)
            if is_better and not await _is_open_to_strangers(harness, attempt, answer):
                await solver.solve(route, (state,))
                break


def _states(harness: Harness, reading: dict[str, object]) -> Iterator[tuple[str, str]]:
    known = KnownStates(harness)
    for kind in harness.expectations.objects:
        table = table_called(kind, harness.columns_of_tables())
        rows = rows_of(reading.get(table or ""))
        if kind == PERSON or table is None or not rows:
            continue
        for column in described_table(harness.database_with(table), table).columns:
            values = [row[column.name] for row in rows if isinstance(row[column.name], str)]
            if values and column.computed is None and STATES.intersection(words_of(column.name)[-1:]):
                for value in dict.fromkeys([*values, *known.other_than(values[0], column, rows)]):
                    yield kind, f"{table}.{column.name}={value}"


async def _is_open_to_strangers(harness: Harness, attempt: Attempted, answer: Answer) -> bool:
    """In a state such as `published`, the probes would take what is meant for a fault."""
    if OUTSIDER not in harness.stage.actors:
        return False
    theirs = await harness.sender.send(replace(attempt, by=OUTSIDER))
    return theirs.ok and bool(theirs.changes) == bool(answer.changes)
