"""A small product whose effects a test can see, and hold up at will."""

import asyncio

from fastapi import BackgroundTasks, Depends, FastAPI, HTTPException, Request, Response
from pydantic import BaseModel

from broker import current_actor, current_grant

ROUTES = """
GET /v1/health: {public: true}
GET /v1/notes: {abilities: [notes]}
GET /v1/notes/{id}: {abilities: [notes]}
POST /v1/notes: {abilities: [notes]}
PUT /v1/notes/{id}: {abilities: [notes]}
DELETE /v1/notes/{id}: {abilities: [notes], approval: true}
DELETE /v1/notes: {non_delegable: true}
POST /v1/payments/preview: {base: read}
POST /v1/payments:
  approval: {terms: POST /v1/payments/preview, select: "{to: to, amount: amount, fee: fee}", expires: 10m}
"""
TOOLS = """
get_note: {route: "GET /v1/notes/{id}"}
list_notes: {route: GET /v1/notes}
add_note: {route: POST /v1/notes}
delete_note: {route: "DELETE /v1/notes/{id}"}
pay: {route: POST /v1/payments}
"""


class Note(BaseModel):
    text: str


class Payment(BaseModel):
    to: str
    amount: int


class Notes:
    """`before` and `after` run round each write's effect, and `later` after its response."""

    def __init__(self):
        self.notes = {1: {"id": 1, "owner": "alice", "text": "first"}, 2: {"id": 2, "owner": "bob", "text": "his"}}
        self.writes, self.headers = [], []
        self.members, self.fee = {"alice", "bob"}, 1
        self.before = self.after = self.later = None
        self.app = app = FastAPI()

        async def member(request: Request):
            actor = current_actor(request)
            if actor is None or actor.subject not in self.members:
                raise HTTPException(403 if actor else 401, "not a member")
            return actor.subject

        who = Depends(member)

        def own(id, subject):
            if self.notes.get(id, {}).get("owner") != subject:
                raise HTTPException(404, "no such note")
            return self.notes[id]

        async def write(request, tasks, effect):
            self.headers.append(request.headers)
            await run(self.before)
            self.writes.append(result := effect())
            await run(self.after)
            tasks.add_task(run, self.later)
            return result

        def terms(payment):
            return {**payment.model_dump(), "fee": self.fee, "quote": len(self.headers) + id(payment)}

        @app.get("/v1/health")
        async def health():
            return "ok"

        @app.get("/v1/unlisted")
        async def unlisted():
            self.writes.append("unlisted")

        @app.get("/v1/notes")
        async def notes(run_key: str | None = None, subject=who):
            return [n for n in self.notes.values() if n["owner"] == subject and run_key in (None, n.get("run_key"))]

        @app.get("/v1/notes/{id}")
        async def note(id: int, subject=who):
            return own(id, subject)

        @app.post("/v1/notes", status_code=201)
        async def add(new: Note, request: Request, tasks: BackgroundTasks, subject=who):
            def effect():
                id, key = max(self.notes) + 1, request.headers.get("idempotency-key")
                return self.notes.setdefault(id, {"id": id, "owner": subject, "text": new.text, "run_key": key})

            return await write(request, tasks, effect)

        @app.put("/v1/notes/{id}")
        async def replace(id: int, new: Note, request: Request, tasks: BackgroundTasks, subject=who):
            found = own(id, subject)
            return await write(request, tasks, lambda: found.update(text=new.text) or found)

        @app.delete("/v1/notes/{id}", status_code=204)
        async def delete(id: int, request: Request, tasks: BackgroundTasks, subject=who):
            own(id, subject)
            await write(request, tasks, lambda: self.notes.pop(id))
            return Response(status_code=204)

        @app.delete("/v1/notes")
        async def clear(subject=who):
            self.writes.append("cleared")

        @app.post("/v1/payments/preview")
        async def preview(payment: Payment, subject=who):
            return terms(payment)

        @app.post("/v1/payments")
        async def pay(payment: Payment, request: Request, tasks: BackgroundTasks, subject=who):
            def effect():
                if grant := current_grant(request):
                    grant.redeem(terms(payment))
                return payment.model_dump()

            return await write(request, tasks, effect)


def with_drafts(notes):
    """Adds a write whose transaction, `notes.commit`, ends after its answer has been sent."""

    async def transaction():
        yield
        await run(notes.commit)

    @notes.app.post("/v1/drafts", status_code=201, dependencies=[Depends(transaction)])
    async def draft(new: Note):
        return new


async def run(hook):
    if hook and asyncio.iscoroutine(result := hook()):
        await result


def fail(status=None):
    def hook():
        raise HTTPException(status) if status else RuntimeError("secret internals")

    return hook
