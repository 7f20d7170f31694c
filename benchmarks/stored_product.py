"""The benchmark's small read, from a product that keeps its tokens and its issues in a SQLite file."""

import hashlib
import json
import sqlite3
import threading
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request

from benchmarks.product import ISSUE, USERS, add_other_routes

ROWS = 10_000


class ProductStore:
    """Each thread has a connection of its own, and nothing that is read is kept."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "product.db"
        self._local = threading.local()
        tokens = USERS | {f"Bearer idle-{n}": f"idle-{n}" for n in range(ROWS)}
        issues = [(n, ISSUE["title"], ISSUE["state"], json.dumps(ISSUE["labels"]), ISSUE["body"]) for n in range(ROWS)]
        with self._connection() as db:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("CREATE TABLE tokens (digest BLOB PRIMARY KEY, subject TEXT)")
            db.execute(
                "CREATE TABLE issues (number INTEGER PRIMARY KEY, title TEXT, state TEXT, labels TEXT, body TEXT)"
            )
            db.executemany("INSERT INTO tokens VALUES (?, ?)", [(_digest(key), who) for key, who in tokens.items()])
            db.executemany("INSERT INTO issues VALUES (?, ?, ?, ?, ?)", issues)

    def subject_of(self, authorization: str) -> str | None:
        found = self._connection().execute("SELECT subject FROM tokens WHERE digest = ?", [_digest(authorization)])
        row = found.fetchone()
        return row and row["subject"]

    def issue(self, number: int) -> dict[str, Any]:
        row = self._connection().execute("SELECT * FROM issues WHERE number = ?", [number]).fetchone()
        if row is None:
            raise HTTPException(404)
        return dict(row, labels=json.loads(row["labels"]))

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = sqlite3.connect(self._path)
            self._local.connection.row_factory = sqlite3.Row
        return self._local.connection


def _digest(authorization: str) -> bytes:
    return hashlib.sha256(authorization.encode()).digest()


def create(routes: int, store: ProductStore) -> FastAPI:
    app = FastAPI()
    add_other_routes(app, routes - 1)

    # A driver that blocks belongs in a plain function, which FastAPI runs in a thread.
    @app.get("/v1/orgs/{org}/issues/{number}", operation_id="get_issue")
    def get_issue(org: str, number: int, request: Request) -> dict[str, Any]:
        if store.subject_of(request.headers.get("authorization", "")) is None:
            raise HTTPException(401)
        return store.issue(number)

    return app
