"""The product. It stores every note that it is sent, so only the broker stands against a duplicate."""

import asyncio
import os
import random
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp

from benchmarks.soak.provider import subject_of
from broker import Actor, Broker, Effect, current_actor

SLOW = Path("slow")
"""While this file is in the run's folder, the product is slow."""
# Some pauses end within the broker's deadline of 8 seconds, and some after it.
_LONGEST_PAUSE = 12
_LONG_WORK = (8, 12)
# Without this, a token could expire just after who-am-I had taken it, and an honest 401 would count as a finding.
_LEEWAY = 5


class Entry(BaseModel):
    job: str
    value: str


def open_notes(folder: Path) -> sqlite3.Connection:
    """What is committed outlives a killed process, though not a power cut."""
    notes = sqlite3.connect(folder / "notes.db", timeout=60, isolation_level=None)
    notes.executescript("""
        PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA cache_size = -256;
        CREATE TABLE IF NOT EXISTS notes (job, value, at, subject, run_key);
        CREATE INDEX IF NOT EXISTS by_run_key ON notes (run_key)""")
    return notes


def authenticate(request: HTTPConnection) -> Actor | None:
    """People. Their assistants have user tokens, which the broker looks up in PostgreSQL."""
    _, found, subject = request.headers.get("authorization", "").partition(os.environ["SOAK_SIGN_IN"])
    return Actor(subject=subject, delegated=False) if found else None


async def dawdle() -> None:
    if SLOW.exists() and random.random() < 0.2:
        await asyncio.sleep(random.uniform(0, _LONGEST_PAUSE))


def create() -> ASGIApp:
    """The product with the broker on it. It pays through the bank."""

    def caller(request: Request) -> str:
        actor = current_actor(request)
        return actor.subject if actor else ""

    def payment(entry: Entry) -> Effect:
        return Effect("payment", "bank", {"job": entry.job, "amount": entry.value})

    product = _product(caller, ["/v1/notes", "/v1/transfers"])

    @product.post("/v1/payments/preview")
    async def preview(entry: Entry, request: Request) -> Any:
        return await broker.effects.preview(request, payment(entry))

    @product.post("/v1/payments", status_code=201)
    async def pay(entry: Entry, request: Request) -> Any:
        return await broker.effects.perform(request, payment(entry))

    broker = Broker(product, authenticate=authenticate)
    return broker


def standalone() -> ASGIApp:
    """The product for a sidecar. It takes only its provider's tokens, and keeps payments as notes."""

    def caller(request: Request, leeway: float = _LEEWAY) -> str:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        subject = subject_of(token, os.environ["SOAK_PROVIDER_KEY"], leeway)
        if subject is None:
            raise HTTPException(401)
        return subject

    product = _product(caller, ["/v1/notes", "/v1/transfers", "/v1/payments"])

    @product.get("/v1/me")
    async def me(request: Request) -> dict[str, str]:
        return {"subject": caller(request, leeway=0)}

    @product.post("/v1/payments/preview")
    async def preview(entry: Entry) -> Entry:
        return entry

    return product


def _product(caller: Callable[[Request], str], note_paths: list[str]) -> FastAPI:
    """In the run's folder. SOAK_SABOTAGE makes it lose notes, deny some that it kept, and leak."""
    product, notes, leaked = FastAPI(), open_notes(Path()), deque[bytes](maxlen=10_000)
    sabotaged = bool(os.environ.get("SOAK_SABOTAGE"))

    def keep(entry: Entry, subject: str, request: Request) -> None:
        row = entry.job, entry.value, time.time(), subject, request.headers.get("idempotency-key")
        notes.execute("INSERT INTO notes VALUES (?, ?, ?, ?, ?)", row)

    @product.get("/v1/account")
    async def account(request: Request) -> dict[str, str]:
        subject = caller(request)
        await dawdle()
        if sabotaged:
            leaked.append(os.urandom(50_000))
        # It repeats the caller's credential, which the broker must mask.
        return {"subject": subject, "heard": request.headers["authorization"]}

    @product.get("/v1/report")
    async def report(request: Request) -> dict[str, str]:
        answer = await account(request)
        await asyncio.sleep(random.uniform(*_LONG_WORK))
        return answer

    @product.get("/v1/notes")
    async def count(run_key: str, request: Request) -> dict[str, int]:
        caller(request)
        await dawdle()
        return {"count": notes.execute("SELECT count(*) FROM notes WHERE run_key = ?", [run_key]).fetchone()[0]}

    @product.post("/v1/exports", status_code=201)
    async def export(entry: Entry, request: Request) -> Entry:
        subject, seconds = caller(request), random.uniform(*_LONG_WORK)
        before = random.uniform(0, seconds)
        await asyncio.sleep(before)
        keep(entry, subject, request)
        await asyncio.sleep(seconds - before)
        return entry

    async def add(entry: Entry, request: Request) -> Entry:
        subject = caller(request)
        # The pauses give a fault room to fall on each side of the effect.
        await asyncio.sleep(0.003)
        await dawdle()
        if not (sabotaged and random.random() < 0.05):
            keep(entry, subject, request)
        await asyncio.sleep(0.003)
        await dawdle()
        if sabotaged and random.random() < 0.05:
            raise HTTPException(409)
        return entry

    for path in note_paths:
        product.add_api_route(path, add, methods=["POST"], status_code=201)
    return product
