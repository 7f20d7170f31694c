"""Finds the kinds of object that an app has, and for each how a person comes by one."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.drafting.person import IS_READABLE, find_person
from broker.matrix.drafting.route_groups import Collection, collections_in
from broker.matrix.drafting.solver import RouteSolver
from broker.matrix.drafting.table_kinds import TableKinds
from broker.matrix.expectations import ObjectKind
from broker.matrix.harness import Harness
from broker.matrix.inputs import RouteInputs
from broker.matrix.names import (
    TENANTS,
    is_id_name,
    is_the_same_noun,
    names_a_privilege,
    names_an_owner,
    noun_of,
    nouns_in,
    outline,
    snake,
)
from broker.matrix.objects import PERSON
from broker.matrix.records import (
    is_a_membership_of,
    is_among,
    is_the_very_same,
    items_in,
    own_among,
    record_of,
    stable_field,
)
from broker.matrix.references import grants_access, references_for, references_in
from broker.matrix.rows import Row, leaves, rows_of
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import STRANGER, NoValue

_MOST_TRIED = 10
_NO_OWNER = "Its rows name no owner, and everyone is shown the same ones."


class KindFinder:
    def __init__(self, harness: Harness, routes: list[str], solver: RouteSolver) -> None:
        self._harness = harness
        self._routes = routes
        self._solver = solver
        self._inputs = {route: RouteInputs(harness.broker, route) for route in routes}
        self._objects = harness.expectations.objects
        self.tables = TableKinds(harness, self._inputs, solver)

    @cached_property
    def _collections(self) -> list[Collection]:
        """Ask for these only once the people are known."""
        return collections_in(self._harness, self._inputs)

    async def find_all(self) -> None:
        """Adds each kind to the expectations, and gives the actors their objects."""
        if PERSON not in self._objects:
            await self._harness.furnisher.add(PERSON, await find_person(self._harness, self._routes, self._solver))
        taken = {route for kind in self._objects.values() for route in (kind.create, kind.find)}
        waiting = [each for each in self._collections if not taken.intersection(filter(None, (each.create, each.find)))]
        # One kind's request may need another kind, so what has failed is tried again while there is progress.
        for is_patient in (True, True, True, False, False):
            for collection in list(waiting):
                if is_patient and self._needs_another(collection, waiting):
                    continue
                if await self._try(collection, is_patient=is_patient):
                    waiting.remove(collection)
            if not is_patient:
                await self._add_memberships()
                await self.tables.add_from_tables()
                await self.tables.add_with_rows(waiting)

    def name_for(self, route: str, table: str) -> str:
        """Names the kind of the rows that a route puts in a table."""
        said = [word for noun in nouns_in(outline(route)) for word in noun.split("_")]
        noun = next((word for word in said if is_the_same_noun(word, snake(table))), snake(table))
        return self._name_for(Collection(noun, (*outline(route)[:-1], noun), route, None, None))

    async def add_made_by(self, name: str, create: str, find: str | None) -> None:
        kind = ObjectKind(create=create, find=find)
        await self._harness.furnisher.add(
            name, await self._with_sharing(name, kind, Collection(name, outline(create), create, find, None))
        )

    async def _add_memberships(self) -> None:
        """The id in /members/{id} is often that of a membership, which only by chance is the person's too."""
        outlines = {each[:end] for each in map(outline, self._routes) for end in range(1, len(each) + 1)}
        for route in self._routes:
            segments = outline(route)
            is_of_members = route.startswith("GET ") and grants_access(route) and "{" not in segments[-1]
            is_known = any(kind.find == route for kind in self._objects.values())
            if not is_of_members or is_known or "invit" in route or (*segments, "{}") not in outlines:
                continue
            answer = (await self._solver.solve(route)).answer
            accounts = self._harness.holdings[PERSON].values()
            items = items_in(answer.data) if answer and answer.ok else []
            if any(is_a_membership_of(item, account) for item in items for account in accounts):
                name = self._name_for(Collection(nouns_in(segments)[0], segments, None, route, None))
                await self._harness.furnisher.add(name, ObjectKind(find=route, memberships=True))

    def _needs_another(self, collection: Collection, waiting: list[Collection]) -> bool:
        inputs = self._inputs[collection.create or collection.find or ""]
        nouns = [noun_of(place.name) for place in inputs.every if place.required and place.location != "path"]
        for other in waiting:
            is_above = collection.segments[: len(other.segments) + 1] == (*other.segments, "{}")
            if other != collection and (is_above or any(is_the_same_noun(other.noun, noun) for noun in nouns)):
                return True
        return False

    async def _try(self, collection: Collection, *, is_patient: bool) -> bool:
        created = await self._solver.solve(collection.create) if collection.create else None
        listed = await self._solver.solve(collection.find) if collection.find else None
        if created and created.ok and invites_a_stranger(created.attempt):
            return True
        kind = ObjectKind(find=collection.find if listed and listed.ok else None)
        name = self._name_for(collection)
        found = await self._found(kind)
        if not (created and created.ok) and (_is_an_index(found) or await self._lists_a_known_kind(collection, found)):
            return True
        is_a_tenant = collection.noun in TENANTS and len(found.keys() & {CALLER, OUTSIDER}) == 2
        answer = created.answer if created and created.ok else None
        if answer and not is_a_tenant and not self._is_lost(answer):
            kind = kind.model_copy(update={"create": collection.create})
            if await self._colleagues_would_lose_it(kind, found) or await self._holds_more(name, collection, found):
                kind = kind.model_copy(update={"create": None})
        elif not found or (collection.create and is_patient and not is_a_tenant):
            return False
        if kind.create is None:
            kind = kind.model_copy(update={"values": await self._choices(name, kind, collection, found)})
        await self._harness.furnisher.add(name, await self._with_sharing(name, kind, collection))
        return True

    async def _lists_a_known_kind(self, collection: Collection, found: dict[str, list[Row]]) -> bool:
        """True of /users/{id}/projects beside /projects."""
        for name, kind in self._objects.items():
            if is_the_same_noun(name, collection.noun):
                known = (await self._found(kind)).get(CALLER, [])
                if any(is_among(item, known) for item in found.get(CALLER, [])):
                    return True
        return False

    async def _holds_more(self, name: str, collection: Collection, found: dict[str, list[Row]]) -> bool:
        """Whether the fixture's object has things within it that no route could make in a new one."""
        if not own_among(found, CALLER) or not own_among(found, OUTSIDER):
            return False
        await self._harness.reset()
        for child in self._collections:
            if child.segments[:-1] == (*collection.segments, "{}") and child.find and not child.create:
                has_items = any(
                    outline(route)[: len(child.segments) + 1] == (*child.segments, "{}") for route in self._routes
                )
                answer = await self._read(CALLER, child.find, name, own_among(found, CALLER)[0]) if has_items else None
                if answer and answer.ok and items_in(answer.data):
                    return True
        return False

    def _is_lost(self, answer: Answer) -> bool:
        """Whether a new object would be gone once the fixture's own `restore` had run."""
        changed = {change.name for change in answer.changes}
        return changed <= answer.outside and self._harness.restores(changed)

    def _name_for(self, collection: Collection) -> str:
        nouns = nouns_in(collection.segments)
        names = ["_".join(reversed(nouns[:count])) for count in range(1, len(nouns) + 1)]
        return next(name for name in (*names, f"{nouns[0]}_{len(self._objects)}") if name not in self._objects)

    async def _found(self, kind: ObjectKind) -> dict[str, list[Row]]:
        found = {}
        await self._harness.reset()
        for actor in self._harness.actors.people():
            with suppress(NoValue):
                found[actor] = await self._harness.furnisher.listed(kind, actor)
        return {actor: items for actor, items in found.items() if items}

    async def _colleagues_would_lose_it(self, kind: ObjectKind, found: dict[str, list[Row]]) -> bool:
        """Whether the fixture has given colleagues their roles in an object, which a new one would lack."""
        mine = own_among(found, CALLER)
        sharing = [actor for actor in found if actor != CALLER and any(is_among(item, found[actor]) for item in mine)]
        if not sharing or not own_among(found, OUTSIDER):
            return False
        await self._harness.reset()
        with suppress(NoValue):
            await self._harness.furnisher.create(kind, CALLER)
            return len(await self._harness.furnisher.listed(kind, sharing[0])) == len(found[sharing[0]])
        return False

    async def _choices(
        self, name: str, kind: ObjectKind, collection: Collection, found: dict[str, list[Row]]
    ) -> dict[str, Row]:
        """Names each one's object by a field that will be the same in the next run, so that a leak cannot sway it."""
        chosen = {}
        usable = found
        if not own_among(found, CALLER) and not own_among(found, OUTSIDER):
            usable = await self._usable(name, collection, found)
        for actor in (CALLER, OUTSIDER):
            mine = own_among(usable, actor)
            # An object that colleagues have too is the one in which their roles can be tried.
            mine.sort(key=lambda item: -sum(is_among(item, items) for items in found.values()))
            if mine and stable_field(mine[0], found[actor]):
                chosen[actor] = stable_field(mine[0], found[actor])
        return chosen

    async def _usable(self, name: str, collection: Collection, found: dict[str, list[Row]]) -> dict[str, list[Row]]:
        """Where everyone is shown the same list, an object is theirs who can read more of what is within it."""
        harness = self._harness
        within = (*collection.segments, "{}")
        reads = [each for each in self._routes if each.startswith("GET ") and outline(each)[: len(within)] == within]
        reads = [each for each in reads if "{}" not in outline(each)[len(within) :]][:_MOST_TRIED]
        usable: dict[str, list[Row]] = {CALLER: [], OUTSIDER: []}
        await harness.reset()
        for item in found.get(CALLER, [])[:_MOST_TRIED] if OUTSIDER in found else ():
            opened = dict.fromkeys(usable, 0)
            for actor, route in product(usable, reads):
                opened[actor] += await self._reads(actor, route, name, item)
            if opened[CALLER] != opened[OUTSIDER]:
                usable[max(opened, key=opened.__getitem__)].append(item)
        return usable

    async def _with_sharing(self, name: str, kind: ObjectKind, collection: Collection) -> ObjectKind:
        """Tries whether the outsider is shown the caller's object, in the list and by itself."""
        harness = self._harness
        if OUTSIDER not in harness.stage.actors:
            return kind
        if kind.find is None:
            return self._like_its_parents(kind)
        await harness.reset()
        try:
            record, rows = await self._callers_object(name, kind)
            listed = await harness.furnisher.listed(kind, OUTSIDER)
            if not listed or not is_among(record, listed):
                # Under a parent that anyone may read, the outsider would look in the caller's.
                answer = await harness.sender.send_now(Attempted(harness.template(kind.find), OUTSIDER))
                parents = [self._objects[each.kind] for each in references_in(harness, kind.find)]
                listed = items_in(answer.data) if answer.ok and all(each.is_open for each in parents) else []
        except NoValue:
            return kind
        if not any(is_the_very_same(record, item) for item in listed):
            return kind
        if rows is not None and not any(self._names_an_owner(row) for row in rows):
            return kind.model_copy(update={"shared": _NO_OWNER})
        if collection.item and await self._reads(OUTSIDER, collection.item, name, record):
            return kind.model_copy(update={"readable": IS_READABLE})
        return kind

    def _like_its_parents(self, kind: ObjectKind) -> ObjectKind:
        """What no route lists is probably shown as a part of its parent, to whoever may read that."""
        parents = [each.kind for each in references_in(self._harness, kind.create or "") if each.kind != PERSON]
        if parents and all(self._objects[each].is_open for each in parents):
            return kind.model_copy(update={"readable": f"They are a part of the {parents[-1]}."})
        return kind

    async def _callers_object(self, name: str, kind: ObjectKind) -> tuple[Row, list[Row] | None]:
        """Returns its record, and the rows that hold it if they are known."""
        harness = self._harness
        for actor in harness.actors.people() if kind.create else ():
            answer = await harness.furnisher.create(kind, actor)
            if answer.ok and actor != OUTSIDER:
                rows = [row.after for row in answer.rows if row.after]
                return record_of(name, answer.call, answer.data, answer.rows), rows or None
        record = next(iter(await harness.furnisher.listed(kind, CALLER)), {})
        tables = [rows for table, rows in (await harness.read()).items() if is_the_same_noun(snake(table), name)]
        is_linked = any(
            name in snake(table) and not is_the_same_noun(snake(table), name) for table in await harness.read()
        )
        if not tables or (is_linked and not names_a_privilege(name)) or name in TENANTS:
            return record, None
        return record, rows_of(tables[0])

    def _names_an_owner(self, row: Row) -> bool:
        """A link to another object counts, unless that object is nobody's either."""
        shared = [name for name, kind in self._objects.items() if kind.shared]
        subjects = [each["subject"] for each in self._harness.holdings[PERSON].values()]
        for column, value in leaves(row):
            noun = noun_of(column)
            is_a_link = noun and is_id_name(column) and not any(is_the_same_noun(noun, name) for name in shared)
            if value is not None and (is_a_link or names_an_owner(column) or (noun and value in subjects)):
                return True
        return False

    async def _reads(self, actor: str, route: str, name: str, record: Row) -> bool:
        answer = await self._read(actor, route, name, record)
        return answer is not None and answer.ok

    async def _read(self, actor: str, route: str, name: str, record: Row) -> Answer | None:
        """Sends a GET for an object that is not yet one of a kind."""
        harness = self._harness
        harness.holdings[name] = {CALLER: record}
        inputs = self._inputs[route]
        params = {}
        for place in inputs.every:
            if place.location == "path":
                params[place.name] = str(next(iter(references_for(harness, inputs, place)), 1))
        call = replace(harness.template(route), params=params)
        with suppress(NoValue):
            return await harness.sender.send_now(Attempted(call, actor))
        return None


def invites_a_stranger(creation: Attempted) -> bool:
    """Whatever such a route is called, naming a stranger within one's own object may well let them in."""
    return (
        bool(creation.call.params)
        and f"${STRANGER}.{PERSON}." in repr(creation.call)
        and "invit" not in creation.call.route
    )


def _is_an_index(found: dict[str, list[Row]]) -> bool:
    """The root of an API may answer with the address of each of its lists."""
    values = [value for item in found.get(CALLER, []) for value in item.values()]
    return bool(values) and all(str(value).startswith(("http://", "https://")) for value in values)
