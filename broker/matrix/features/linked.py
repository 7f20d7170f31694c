"""The cases of a linked actor, whose client has the broker's token and must never get the product's."""

import secrets
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from starlette.types import Scope

from broker.core.secret import Secret
from broker.identity.linked import LinkedActor, LinkedCredential
from broker.matrix.actors import CALLER
from broker.matrix.case_run import CaseRun, Expect, NotApplicable
from broker.matrix.results import Step
from broker.matrix.ways import REST, ClientReply, MatrixCall, Way, client_reply

NO_REVOCATION = 'the fixture has no stage.case("revoked"), so the product\'s own revocation is not tried'
_UNAUTHENTICATED = Expect(("unauthenticated",))


async def revoked_at_broker(run: CaseRun) -> None:
    call = await run.approved(await run.begin())
    actor = await _linked_caller(run)
    await run.harness.broker.tokens.revoke(actor, actor.connection)
    run.steps.append(Step("The connection is revoked at the broker, and the product still takes its credential"))
    await run.send("Call", call, _UNAUTHENTICATED)


async def revoked_at_product(run: CaseRun) -> None:
    if run.harness.actors.cannot_revoke_at_product:
        raise NotApplicable(NO_REVOCATION)
    if run.caller != CALLER:
        raise NotApplicable("the case changes the caller, and another actor makes this request")
    call = await run.approved(await run.begin())
    # The product vouches for the credential now, so that a broker which kept its answer would be caught.
    await _linked_caller(run)
    await run.change("revoked")
    await run.send("Call", call, _UNAUTHENTICATED)


async def unknown_at_product(run: CaseRun) -> None:
    call = await run.approved(await run.begin())
    await _linked_caller(run)
    run.steps.append(Step("The product is sent a token that it does not know, in place of the linked one"))
    with _unknown_to_the_product():
        await run.send("Call", call, _UNAUTHENTICATED)
    await run.send("Call once the product would take the credential again", call, _UNAUTHENTICATED)


async def product_token(run: CaseRun) -> None:
    call = await run.begin()
    credential = (await _linked_caller(run)).credential
    header = {credential.link.header: f"{credential.link.prefix}{credential.secret.value}"}
    # A person's own sign-in is refused with the same code, but not for this reason.
    expect = Expect(("unauthenticated",), shows=("does not take the product's own tokens",))
    await run.send("Call with the product's own token", replace(call, token=None, forged=header), expect)


async def linked_credential(run: CaseRun) -> None:
    """Each reply of each cell is searched for the credential. This adds REST's headers, and the record of a write."""

    async def with_headers(way: Way, call: MatrixCall) -> ClientReply:
        if way != REST:
            return await run.harness.ways.send(way, call)
        response = await run.harness.ways.fetch(call)
        reply = client_reply(response)
        headers = "\n".join(f"{name}: {value}" for name, value in response.headers.multi_items())
        return replace(reply, text=f"{reply.text}\n\n{headers}")

    call = await run.approved(await run.begin())
    await _linked_caller(run)
    reply = await run.send("Call", call, Expect(("ok",), run.entry.changes), sender=with_headers)
    if reply.operation_id:
        route = f"GET {run.harness.broker.services.builtin.prefix}/operations/{{operation_id}}"
        asking = run.by(MatrixCall(route, {"operation_id": reply.operation_id}), run.caller)
        await run.send("Ask for its operation", asking, Expect(("ok",)), way=REST, sender=with_headers)


async def _linked_caller(run: CaseRun) -> LinkedActor:
    actor = await run.identify(run.caller)
    if not isinstance(actor, LinkedActor):
        raise NotApplicable(f"the token of the {run.caller} is not linked")
    return actor


def _unknown_to_the_product() -> AbstractContextManager[object]:
    put_in = LinkedCredential.put_in
    unknown = Secret(secrets.token_hex(20))

    def put_another_in(credential: LinkedCredential, scope: Scope, **options: Any) -> Scope:
        return put_in(replace(credential, secret=unknown), scope, **options)

    return patch.object(LinkedCredential, "put_in", put_another_in)
