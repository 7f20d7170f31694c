"""Plans the probes of each of the product's routes, and names what they cannot try."""

from collections.abc import AsyncIterator, Callable, Mapping
from functools import cache, partial

from broker.matrix.harness import Harness
from broker.matrix.permits import permits_route
from broker.matrix.probes.bystanders import bystanders
from broker.matrix.probes.colleagues import colleagues_abroad, colleagues_objects, colleagues_values
from broker.matrix.probes.foreign_ids import foreign_ids, repeated_placeholders, undeclared_filters
from broker.matrix.probes.invitations import invitation_for, invitations
from broker.matrix.probes.leaks import KeptValue, kept_values, leaks, leaks_to_colleagues, withheld_secrets
from broker.matrix.probes.links import links
from broker.matrix.probes.makers import Maker, find_makers
from broker.matrix.probes.mass_assignment import mass_assignment, protected_fields, self_promotions
from broker.matrix.probes.neighbours import namesakes, seconds
from broker.matrix.probes.other_objects import other_objects
from broker.matrix.probes.other_people import other_people
from broker.matrix.probes.others_data import changes_of_state, others_data
from broker.matrix.probes.own_requests import own_requests
from broker.matrix.probes.pages import short_pages
from broker.matrix.probes.probe import Probe
from broker.matrix.probes.questions import unreached_checks, wide_rights
from broker.matrix.probes.side_doors import GuardedRoute, guarded_routes, side_doors
from broker.matrix.probes.situations import Situation, find_situations
from broker.matrix.probes.stored_switches import StoredSwitches
from broker.matrix.probes.study import RouteStudy
from broker.matrix.probes.unshown import UnshownRows, copies, empty_lists
from broker.matrix.results import Gap
from broker.product.routes import RouteInfo


def products_routes(harness: Harness) -> list[str]:
    """Returns the routes that a handler of the product's serves, without closed ones that only repeat another."""
    routes = harness.broker.services.product.table.routes()
    entries = harness.expectations.routes
    found = []
    for name, route in routes.items():
        is_open = name in entries and not entries[name].closed
        if not route.opaque and (is_open or not _repeats_another(route, routes)):
            found.append(name)
    return found


def _repeats_another(route: RouteInfo, routes: Mapping[str, RouteInfo]) -> bool:
    """A framework adds HEAD and OPTIONS by itself, and DRF adds each route again with a format suffix."""
    plain = route.name.removesuffix(".{format}")
    is_suffixed = plain != route.name and (plain in routes or f"{plain}/" in routes)
    return route.incidental and (is_suffixed or route.method in ("HEAD", "OPTIONS"))


class ProbePlanner:
    """Planning sends requests, since a probe is made from what the route's own request shows and changes."""

    def __init__(self, harness: Harness, *, is_for_a_draft: bool = False) -> None:
        self._harness = harness
        served = {*products_routes(harness), permits_route(harness)} - harness.built_in
        entries = harness.expectations.routes.items()
        tried = [route for route, entry in entries if route in served and "handler" not in entry.skip]
        self.studies = [RouteStudy(harness, route, is_for_a_draft=is_for_a_draft) for route in tried]
        self._unshown = UnshownRows(harness)
        self._changes_of_state = cache(partial(changes_of_state, self.studies))
        self._makers: list[Maker] | None = None
        self._situations: list[Situation] | None = None
        self._guarded: list[GuardedRoute] | None = None
        self._kept: list[KeptValue] | None = None

    async def plan(self, study: RouteStudy, wanted: Callable[[str], bool]) -> AsyncIterator[Probe | Gap]:
        """Yields every probe of the `wanted` cases, also those that would run only if `refuses` had them."""
        names = set()
        for cases, source in (
            (("own-request", "other-value"), own_requests),
            (("other-value",), colleagues_values),
            (("other-person",), self._other_people),
            (("other-person", "mass-assignment"), partial(invitations, studies=self.studies)),
            (("other-person",), partial(links, studies=self.studies)),
            (("other-person",), self._wide_rights),
            (("other-value",), unreached_checks),
            (("foreign-id", "mass-assignment"), self._foreign_ids),
            (("foreign-id",), colleagues_abroad),
            (("foreign-id",), colleagues_objects),
            (("foreign-id",), undeclared_filters),
            (("foreign-id",), repeated_placeholders),
            (("foreign-id",), self._neighbours),
            (("foreign-id",), self._unshown.probes),
            (("foreign-id",), partial(copies, studies=self.studies)),
            (("own-request",), empty_lists),
            (("own-request",), withheld_secrets),
            (("mass-assignment",), mass_assignment),
            (("mass-assignment",), self_promotions),
            (("mass-assignment",), protected_fields),
            (("others-data",), partial(others_data, studies=self.studies, writes=self._changes_of_state)),
            (("others-data",), self._short_pages),
            (("others-data",), self._bystanders),
            (("side-door",), self._side_doors),
            (("leak",), self._leaks),
        ):
            if any(map(wanted, cases)) and (not study.is_the_brokers or source == self._other_people):
                async for each in source(study):
                    if wanted(each.case) and (type(each), each.name) not in names:
                        names.add((type(each), each.name))
                        yield each

    async def _other_people(self, study: RouteStudy) -> AsyncIterator[Probe]:
        # The situations take many requests to find, which a run that stops at an earlier probe is spared.
        async for probe in other_people(study, self._find_situations):
            yield probe

    async def _wide_rights(self, study: RouteStudy) -> AsyncIterator[Gap]:
        async for gap in wide_rights(study, self.studies, await self._find_situations()):
            yield gap

    async def _foreign_ids(self, study: RouteStudy) -> AsyncIterator[Probe | Gap]:
        # The caller is in already, so the code of an invitation is tried by its own probes.
        invitation = await invitation_for(study, self.studies)
        tried = str(invitation.place) if invitation and await study.success(invitation.use) else None
        async for each in foreign_ids(study):
            if isinstance(each, Probe) or each.name != tried:
                yield each

    async def _bystanders(self, study: RouteStudy) -> AsyncIterator[Probe]:
        async for probe in bystanders(study, self.studies, await self._find_situations()):
            yield probe

    async def _short_pages(self, study: RouteStudy) -> AsyncIterator[Probe]:
        async for probe in short_pages(study, await self._find_makers()):
            yield probe

    async def _neighbours(self, study: RouteStudy) -> AsyncIterator[Probe]:
        async for probe in namesakes(study, await self._find_makers()):
            yield probe
        async for probe in seconds(study, await self._find_makers(), await self._find_situations()):
            yield probe

    async def _find_makers(self) -> list[Maker]:
        if self._makers is None:
            self._makers = await find_makers(self.studies)
        return self._makers

    async def _find_situations(self) -> list[Situation]:
        if self._situations is None:
            self._situations = await find_situations(self._harness, self.studies, await self._find_makers())
            self._situations += await StoredSwitches(self._harness, self.studies).situations(self._situations)
            self._situations += await other_objects(self._harness, self.studies)
        return self._situations

    async def _side_doors(self, study: RouteStudy) -> AsyncIterator[Probe]:
        if self._guarded is None:
            self._guarded = await guarded_routes(self.studies)
        async for probe in side_doors(study, self._guarded):
            yield probe

    async def _leaks(self, study: RouteStudy) -> AsyncIterator[Probe]:
        if self._kept is None:
            self._kept = await kept_values(self._harness, self.studies)
        async for probe in leaks(study, self._kept):
            yield probe
        async for probe in leaks_to_colleagues(study, self._kept, self.studies):
            yield probe
