"""Finds the kinds that no route makes: in the rows of a table, or by putting a row there."""

from contextlib import suppress
from dataclasses import replace

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.drafting.route_groups import Collection
from broker.matrix.drafting.solver import RouteSolver
from broker.matrix.drafting.table_rows import draft_row
from broker.matrix.expectations import ObjectKind
from broker.matrix.harness import Harness
from broker.matrix.inputs import RouteInputs
from broker.matrix.names import (
    is_a_log,
    is_the_same_noun,
    names_an_owner,
    noun_of,
    nouns_in,
    outline,
    outline_before,
    snake,
    table_called,
)
from broker.matrix.objects import PERSON
from broker.matrix.records import (
    own_among,
    stable_field,
    stored,
)
from broker.matrix.references import looks_like_an_id, references_for, references_in
from broker.matrix.rows import Row, rows_of
from broker.matrix.scratch import described_table
from broker.matrix.sender import Attempted
from broker.matrix.values import NoValue


class TableKinds:
    def __init__(self, harness: Harness, inputs: dict[str, RouteInputs], solver: RouteSolver) -> None:
        self._harness = harness
        self._inputs = inputs
        self._solver = solver
        self._objects = harness.expectations.objects

    async def add_from_tables(self) -> None:
        """For an id in a path that no route makes or lists, tries the rows of the table of that name."""
        for route in sorted(self._inputs, key=lambda route: (route.count("{"), not route.startswith("GET "))):
            for name, table, rows in await self._tables_for(route):
                if rows and name not in self._objects:
                    await self._add_from_table(route, name, table, [stored(row) for row in rows])

    async def add_a_row_for(self, route: str) -> None:
        """If that table is empty, tries a row of its own making."""
        harness = self._harness
        for name, table, rows in await self._tables_for(route) if route in self._inputs else ():
            if not rows and name not in self._objects and table in harness.columns_of_tables():
                row = await draft_row(harness, described_table(harness.database_with(table), table))
                if row and await self._takes_the_row(ObjectKind(table=table, row=row)):
                    await harness.furnisher.add(name, ObjectKind(table=table, row=row))

    async def add_with_rows(self, waiting: list[Collection]) -> None:
        """Where a list's table is still empty, tries a row of its own making. The row counts if the list shows it."""
        harness = self._harness
        lists = [route for route in self._inputs if route.startswith("GET ") and outline(route)[-1:] != ("{}",)]
        # A list that is beside a route to create is where the others of its kind are, under their parent.
        lists.sort(key=lambda route: not any(each.find == route and each.create for each in waiting))
        for route in lists:
            await harness.reset()
            noun = next(iter(nouns_in(outline(route))), "")
            table = table_called(noun, harness.columns_of_tables())
            if table is None or noun in self._objects or is_a_log(table) or (await harness.read()).get(table) != []:
                continue
            row = await draft_row(harness, described_table(harness.database_with(table), table))
            if row and (await self._solver.solve(route)).ok:
                kind = ObjectKind(find=route, table=table, row=row)
                if await self._takes_the_row(kind):
                    await harness.furnisher.add(noun, kind)
                    waiting[:] = [each for each in waiting if each.find != route]

    async def _takes_the_row(self, kind: ObjectKind) -> bool:
        """A made-up row may break the reads of its parent, and would then cost more than it gives."""
        harness = self._harness
        reads = [Attempted(harness.template(each.find)) for each in self._objects.values() if each.find]
        await harness.reset()
        with suppress(NoValue):
            working = [each for each in reads if (await harness.sender.send_now(each)).ok]
            is_inserted = await harness.furnisher.insert(kind, CALLER)
            if is_inserted and (kind.find is None or await harness.furnisher.listed(kind, CALLER)):
                return all([(await harness.sender.send_now(each)).ok for each in working])
        return False

    async def _tables_for(self, route: str) -> list[tuple[str, str, list[Row]]]:
        """If one id in the path is of no known kind, returns the noun, name and rows of each table that may hold it."""
        harness = self._harness
        inputs = self._inputs[route]
        unknown = [each for each in inputs.every if each.location == "path" and looks_like_an_id(inputs, each)]
        unknown = [each for each in unknown if not references_for(harness, inputs, each)]
        if len(unknown) != 1:
            return []
        nouns = [noun_of(unknown[0].name), *nouns_in(outline_before(route, unknown[0].name))[:1]]
        await harness.reset()
        found = []
        for table, observed in (await harness.read()).items():
            names = [noun for noun in nouns if is_the_same_noun(snake(table), noun)]
            found += [(name, table, rows_of(observed)) for name in names[:1]]
        return found

    async def _add_from_table(self, route: str, name: str, table: str, rows: list[Row]) -> None:
        """A row is an actor's if the route takes it from them. Where it takes all, the row must name its owner."""
        harness = self._harness
        await harness.furnisher.add(name, ObjectKind(table=table, values={CALLER: stable_field(rows[0], rows)}))
        call = (await self._solver.solve(route)).attempt.call
        reference = next((each for each in references_in(harness, route) if each.kind == name), None)
        found: dict[str, list[Row]] = {CALLER: [], OUTSIDER: []}
        for actor in found.keys() & harness.stage.actors.keys():
            for row in rows[:20] if reference else ():
                params = {
                    key: row.get(reference.field) if reference and value == str(reference) else value
                    for key, value in call.params.items()
                }
                with suppress(NoValue):
                    if (await harness.sender.send(Attempted(replace(call, params=params), actor, actor))).ok:
                        found[actor].append(row)
        values = {}
        for actor, taken in found.items():
            account = harness.holdings[PERSON].get(actor, {})
            ids = {str(account.get("id")), account.get("subject")}
            named = [row for row in taken if any(names_an_owner(key) and str(row[key]) in ids for key in row)]
            for row in (own_among(found, actor) or named or taken)[:1]:
                values[actor] = stable_field(row, rows)
        await harness.furnisher.add(name, ObjectKind(table=table, values=values))
