"""Finds the kinds that no path gives away, by trying whether one route can use what another has made."""

from dataclasses import replace

from broker.matrix.actors import CALLER
from broker.matrix.drafting.kinds import KindFinder, invites_a_stranger
from broker.matrix.drafting.requests import Offer, SearchResult
from broker.matrix.drafting.solver import RouteSolver, near_writes
from broker.matrix.harness import Harness
from broker.matrix.names import is_a_log
from broker.matrix.records import record_of
from broker.matrix.references import grants_access
from broker.matrix.values import mark_of


async def find_further_kinds(harness: Harness, solver: RouteSolver, finder: KindFinder) -> None:
    """For example, /runs/delete-tag needs a tag that /runs/set-tag has made, and so does a list of tags."""
    results = await solver.solve_all()
    for route in [route for route, result in results.items() if not solver.is_complete(result)]:
        if solver.is_complete(await solver.solve(route)):
            continue
        for maker in near_writes(route, results):
            offer = _offer_of(harness, finder, maker, results[maker])
            if offer and await _is_helped_by(harness, solver, route, offer):
                if offer.creation:
                    await finder.add_made_by(offer.kind, maker, route if results[route].is_empty else None)
                solver.offers[route] = replace(offer, creation=None)
                break
        else:
            await finder.tables.add_a_row_for(route)


def _offer_of(harness: Harness, finder: KindFinder, maker: str, result: SearchResult) -> Offer | None:
    for name, kind in harness.expectations.objects.items():
        if kind.create == maker:
            return Offer(name, harness.holdings[name].get(CALLER, {}))
    assert result.answer, "a near write has been answered"
    rows = result.answer.rows
    inserted = [row for row in rows if row.before is None and row.table not in result.answer.outside]
    inserted = [row for row in inserted if not is_a_log(row.table)]
    # Every actor will send this request before the clean state is saved, so it must only add, and let nobody in.
    only_adds = all(row.after and (row.before is None or not row.meant) for row in rows)
    lets_in = grants_access(maker) or invites_a_stranger(result.attempt) or "publi" in maker
    if not inserted or not only_adds or lets_in:
        return None
    # A write may also keep a record of itself, whose row has none of the request's text in a column of its own.
    row = max(inserted, key=lambda row: mark_of(CALLER, 0) in row.written.values())
    name = finder.name_for(maker, row.table)
    creation = replace(harness.sender.allowed(maker), creates=name)
    return Offer(name, record_of(name, result.answer.call, result.answer.data, rows), creation)


async def _is_helped_by(harness: Harness, solver: RouteSolver, route: str, offer: Offer) -> bool:
    search = solver.search_for(route, offer)
    was_empty = (await solver.solve(route)).is_empty
    if not search.takes_the_offer() and not (was_empty and offer.creation):
        return False
    result = await search.run()
    await harness.reset()
    return solver.is_complete(result) and (was_empty or f"${offer.kind}." in repr(result.attempt.call))
