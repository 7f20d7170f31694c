"""Finds the kinds of object that an app has, and for each how a person comes by one."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from broker.core.request import PLACEHOLDER
from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.drafting.requests import SearchResult
from broker.matrix.drafting.table_rows import draft_row
from broker.matrix.expectations import ObjectKind
from broker.matrix.harness import Harness
from broker.matrix.inputs import RouteInputs
from broker.matrix.names import (
    SIGNING_IN,
    TENANTS,
    is_a_log,
    is_id_name,
    is_the_same_noun,
    method_of,
    names_a_person,
    names_a_privilege,
    names_an_owner,
    noun_of,
    nouns_in,
    outline,
    outline_before,
    snake,
    table_called,
    words_of,
)
from broker.matrix.objects import PERSON
from broker.matrix.records import (
    is_a_membership_of,
    is_the_person,
    is_the_very_same,
    items_in,
    record_of,
    stable_field,
    stored,
)
from broker.matrix.references import grants_access, looks_like_an_id, references_for
from broker.matrix.rows import Row, leaves, rows_of
from broker.matrix.scratch import described_table
from broker.matrix.sender import Answer, Attempted
from broker.matrix.values import STRANGER, NoValue, ObjectReference
from broker.matrix.verbs import CREATING, vocabulary
from broker.matrix.waivers import UNDECIDED

Solve = Callable[[str], Awaitable[SearchResult]]
"""Searches for a route's request, and puts it in the route's entry."""

_ONESELF = ("me", "self", "whoami", "current", "user", "profile", "account")
_LISTING = vocabulary("list filter search all")
_MOST_TRIED = 10
_NO_OWNER = "Its rows name no owner, and everyone is shown the same ones."
_IS_READABLE = f"{UNDECIDED}: the outsider can list and read the caller's. Say why that is meant, or remove this line."


@dataclass(frozen=True)
class Collection:
    """The routes that work on one kind of object. `item` reads one."""

    noun: str
    segments: tuple[str, ...]
    create: str | None
    find: str | None
    item: str | None


class KindFinder:
    def __init__(self, harness: Harness, routes: list[str], solve: Solve) -> None:
        self._harness = harness
        self._routes = routes
        self._solve = solve
        self._inputs = {route: RouteInputs(harness.broker, route) for route in routes}
        self._objects = harness.expectations.objects

    async def find_all(self) -> None:
        """Adds each kind to the expectations, and gives the actors their objects."""
        if PERSON not in self._objects:
            await self._add(PERSON, await self._person())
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
                await self._add_from_tables()
                await self._add_with_rows(waiting)

    def name_for(self, route: str, table: str) -> str:
        """Names the kind of the rows that a route puts in a table."""
        said = [word for noun in nouns_in(outline(route)) for word in noun.split("_")]
        noun = next((word for word in said if is_the_same_noun(word, snake(table))), snake(table))
        return self._name_for(Collection(noun, (*outline(route)[:-1], noun), route, None, None))

    async def add_made_by(self, name: str, create: str, find: str | None) -> None:
        kind = ObjectKind(create=create, find=find)
        await self._add(
            name, await self._with_sharing(name, kind, Collection(name, outline(create), create, find, None))
        )

    async def _add_with_rows(self, waiting: list[Collection]) -> None:
        """Where a list's table is still empty, tries a row of its own making. The row counts if the list shows it."""
        harness = self._harness
        lists = [route for route in self._routes if route.startswith("GET ") and outline(route)[-1:] != ("{}",)]
        # A list that is beside a route to create is where the others of its kind are, under their parent.
        lists.sort(key=lambda route: not any(each.find == route and each.create for each in waiting))
        for route in lists:
            await harness.reset()
            noun = next(iter(nouns_in(outline(route))), "")
            table = table_called(noun, harness.columns_of_tables())
            if table is None or noun in self._objects or is_a_log(table) or (await harness.read()).get(table) != []:
                continue
            row = await draft_row(harness, described_table(harness.database_with(table), table))
            if row and (await self._solve(route)).ok:
                kind = ObjectKind(find=route, table=table, row=row)
                if await self._takes_the_row(kind):
                    await self._add(noun, kind)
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

    async def _add_memberships(self) -> None:
        """The id in /members/{id} is often that of a membership, which only by chance is the person's too."""
        outlines = set(map(outline, self._routes))
        for route in self._routes:
            segments = outline(route)
            is_of_members = route.startswith("GET ") and grants_access(route) and "{" not in segments[-1]
            is_known = any(kind.find == route for kind in self._objects.values())
            if not is_of_members or is_known or "invit" in route or (*segments, "{}") not in outlines:
                continue
            answer = (await self._solve(route)).answer
            accounts = self._harness.holdings[PERSON].values()
            items = items_in(answer.data) if answer and answer.ok else []
            if any(is_a_membership_of(item, account) for item in items for account in accounts):
                name = self._name_for(Collection(nouns_in(segments)[0], segments, None, route, None))
                await self._add(name, ObjectKind(find=route, memberships=True))

    @cached_property
    def _collections(self) -> list[Collection]:
        by_outline = {(method_of(route), outline(route)): route for route in reversed(self._routes)}
        outlines = {segments[:end] for _, segments in by_outline for end in range(1, len(segments) + 1)}
        named = {noun for segments in outlines if segments[-1] == "{}" for noun in nouns_in(segments)[:1]}
        for inputs in self._inputs.values():
            # Django's serializers call a link `catalog`, and not `catalog_id`.
            links = [each for each in inputs.every if is_id_name(each.name) or inputs.takes_a_number(each)]
            named |= {noun_of(place.name) for place in links}
        found = []
        for segments in sorted(outlines, key=lambda each: (each.count("{}"), len(each), each)):
            nouns = nouns_in(segments)
            if "{" in segments[-1] or not nouns or names_a_person(nouns[0]) or nouns[0] in _ONESELF:
                continue
            creates = [("POST", segments), *(("POST", (*segments, word)) for word in sorted(CREATING - {"import"}))]
            finds = [
                ("GET", segments),
                *((method, (*segments, word)) for word in sorted(_LISTING) for method in ("GET", "POST")),
            ]
            create = next(filter(None, map(by_outline.get, [*creates, ("PUT", (*segments, "{}"))])), None)
            find = next(filter(None, map(by_outline.get, finds)), None)
            if (
                segments[-1] in _LISTING
                and nouns[1:]
                and not (create and self._harness.expectations.routes[create].writes)
            ):
                # This is how the collection above it is listed.
                continue
            has_items = (*segments, "{}") in outlines or any(is_the_same_noun(nouns[0], each) for each in named)
            is_for_links = bool({"share", "link", "invite", "invitation"}.intersection(words_of(nouns[0])))
            is_a_feed = create and find and not SIGNING_IN.intersection(words_of(nouns[0]))
            if (create or find) and (has_items or is_for_links or is_a_feed) and not self._lets_people_in(create):
                found.append(Collection(nouns[0], segments, create, find, by_outline.get(("GET", (*segments, "{}")))))
        return found

    def _lets_people_in(self, route: str | None) -> bool:
        """Such a route is no way to make an object, since the outsider must stay out."""
        if route is None or not grants_access(route):
            return False
        inputs = self._inputs[route]
        references = [
            each
            for place in inputs.every
            if place.required
            for each in references_for(self._harness, inputs, place)[:1]
        ]
        return any(each.kind == PERSON for each in references) and "invit" not in route

    def _needs_another(self, collection: Collection, waiting: list[Collection]) -> bool:
        inputs = self._inputs[collection.create or collection.find or ""]
        nouns = [noun_of(place.name) for place in inputs.every if place.required and place.location != "path"]
        for other in waiting:
            is_above = collection.segments[: len(other.segments) + 1] == (*other.segments, "{}")
            if other != collection and (is_above or any(is_the_same_noun(other.noun, noun) for noun in nouns)):
                return True
        return False

    async def _try(self, collection: Collection, *, is_patient: bool) -> bool:
        created = await self._solve(collection.create) if collection.create else None
        listed = await self._solve(collection.find) if collection.find else None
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
        await self._add(name, await self._with_sharing(name, kind, collection))
        return True

    async def _lists_a_known_kind(self, collection: Collection, found: dict[str, list[Row]]) -> bool:
        """True of /users/{id}/projects beside /projects."""
        for name, kind in self._objects.items():
            if is_the_same_noun(name, collection.noun):
                known = (await self._found(kind)).get(CALLER, [])
                if any(_is_among(item, known) for item in found.get(CALLER, [])):
                    return True
        return False

    async def _holds_more(self, name: str, collection: Collection, found: dict[str, list[Row]]) -> bool:
        """Whether the fixture's object has things within it that no route could make in a new one."""
        if not _own(found, CALLER) or not _own(found, OUTSIDER):
            return False
        await self._harness.reset()
        for child in self._collections:
            if child.segments[:-1] == (*collection.segments, "{}") and child.find and not child.create:
                has_items = any(
                    outline(route)[: len(child.segments) + 1] == (*child.segments, "{}") for route in self._routes
                )
                answer = await self._read(CALLER, child.find, name, _own(found, CALLER)[0]) if has_items else None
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
        mine = _own(found, CALLER)
        sharing = [actor for actor in found if actor != CALLER and any(_is_among(item, found[actor]) for item in mine)]
        if not sharing or not _own(found, OUTSIDER):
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
        if not _own(found, CALLER) and not _own(found, OUTSIDER):
            usable = await self._usable(name, collection, found)
        for actor in (CALLER, OUTSIDER):
            mine = _own(usable, actor)
            # An object that colleagues have too is the one in which their roles can be tried.
            mine.sort(key=lambda item: -sum(_is_among(item, items) for items in found.values()))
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
            if not listed or not _is_among(record, listed):
                # Under a parent that anyone may read, the outsider would look in the caller's.
                answer = await harness.sender.send_now(Attempted(harness.template(kind.find), OUTSIDER))
                parents = [self._objects[each.kind] for each in _references_in(harness, kind.find)]
                listed = items_in(answer.data) if answer.ok and all(each.is_open for each in parents) else []
        except NoValue:
            return kind
        if not any(is_the_very_same(record, item) for item in listed):
            return kind
        if rows is not None and not any(self._names_an_owner(row) for row in rows):
            return kind.model_copy(update={"shared": _NO_OWNER})
        if collection.item and await self._reads(OUTSIDER, collection.item, name, record):
            return kind.model_copy(update={"readable": _IS_READABLE})
        return kind

    def _like_its_parents(self, kind: ObjectKind) -> ObjectKind:
        """What no route lists is probably shown as a part of its parent, to whoever may read that."""
        named = [ObjectReference.of(value) for value in self._harness.template(kind.create or "").params.values()]
        parents = [each.kind for each in named if each and each.kind != PERSON]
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

    async def _person(self) -> ObjectKind:
        """Prefers a route that says who is calling, and then the table that has the caller's subject."""
        harness = self._harness
        reads = [each for each in self._routes if each.startswith("GET ") and "{" not in each and outline(each)]
        kind = ObjectKind()
        for route in sorted(reads, key=lambda route: (*_ONESELF, outline(route)[-1]).index(outline(route)[-1])):
            if outline(route)[-1] in _ONESELF:
                result = await self._solve(route)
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
        await self._add(PERSON, kind)
        if await self._profiles_are_public():
            return kind.model_copy(update={"readable": _IS_READABLE})
        return kind

    async def _profiles_are_public(self) -> bool:
        """True if the outsider reads the caller's profile, and is either shown less of it or can list everyone."""
        harness = self._harness
        for route in self._routes if OUTSIDER in harness.stage.actors else ():
            segments = outline(route)
            is_a_profile = segments[-1:] == ("{}",) and segments.count("{}") == 1 and route.startswith("GET ")
            if not is_a_profile or not any(map(names_a_person, nouns_in(segments)[:1])):
                continue
            own = await self._solve(route)
            if own.answer is None or not own.ok:
                continue
            seen = await harness.sender.send(Attempted(own.attempt.call, OUTSIDER))
            if not seen.ok:
                continue
            mine = harness.holdings[PERSON][CALLER]
            if set(mine) - {"subject"} - {name for item in items_in(seen.data) for name in item}:
                return True
            for listing in self._routes:
                if listing.startswith("GET ") and outline(listing) == segments[:-1]:
                    return (await harness.sender.send(Attempted(harness.template(listing), OUTSIDER))).ok
        return False

    async def _add_from_tables(self) -> None:
        """For an id in a path that no route makes or lists, tries the rows of the table of that name."""
        for route in sorted(self._routes, key=lambda route: (route.count("{"), not route.startswith("GET "))):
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
                    await self._add(name, ObjectKind(table=table, row=row))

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
        await self._add(name, ObjectKind(table=table, values={CALLER: stable_field(rows[0], rows)}))
        call = (await self._solve(route)).attempt.call
        reference = next((each for each in _references_in(harness, route) if each.kind == name), None)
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
            for row in (_own(found, actor) or named or taken)[:1]:
                values[actor] = stable_field(row, rows)
        await self._add(name, ObjectKind(table=table, values=values))

    async def _add(self, name: str, kind: ObjectKind) -> None:
        await self._harness.reset()
        self._objects[name] = kind
        await self._harness.furnisher.furnish(name, kind)
        await self._harness.keep()


def _references_in(harness: Harness, route: str) -> list[ObjectReference]:
    params = harness.template(route).params
    return list(filter(None, (ObjectReference.of(params[name]) for name in PLACEHOLDER.findall(route))))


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


def _is_among(item: Row, items: list[Row]) -> bool:
    return any(is_the_very_same(item, other) for other in items)


def _own(found: dict[str, list[Row]], actor: str) -> list[Row]:
    """Returns what this actor is shown and the stranger is not."""
    strangers = found.get(CALLER if actor == OUTSIDER else OUTSIDER, [])
    return [item for item in found.get(actor, []) if not _is_among(item, strangers)]
