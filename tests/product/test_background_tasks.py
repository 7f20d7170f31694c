"""An answer stands after a background task has failed only if its write is in the database."""

import logging
import sqlite3
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial, wraps

import fastapi
import httpx2
import pytest
from fastapi import APIRouter, BackgroundTasks, Depends, FastAPI, HTTPException, Request
from sqlalchemy import NullPool, create_engine, text
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker
from sqlalchemy.orm import Session, sessionmaker
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.routing import Route

from broker.product.background_tasks import leaves_answer_standing
from broker.product.product import Product

# Older releases finish their dependencies before they answer, so no task can undo a commit there.
FINISHES_EARLY = int(fastapi.__version__.split(".")[1]) < 118
INSERT = text("INSERT INTO notes VALUES (1)")
log = logging.getLogger(__name__)
engine = None
Sessions, AsyncSessions = sessionmaker(), async_sessionmaker()


@pytest.fixture(autouse=True)
def notes_table(tmp_path, monkeypatch):
    made = create_engine(f"sqlite:///{tmp_path}/notes.db", poolclass=NullPool)
    with made.begin() as connection:
        connection.execute(text("CREATE TABLE notes (id)"))
    monkeypatch.setitem(globals(), "engine", made)
    Sessions.configure(bind=made)


async def verdict_and_rows(app):
    """Posts a note, which is answered with 201 before the app raises."""
    statuses = []

    async def watched(scope, receive, send):
        async def watch(message):
            statuses.append(message.get("status"))
            await send(message)

        try:
            await app(scope, receive, watch)
        except Exception as error:
            # The traceback of a test's own frame is no part of the product's.
            verdicts.append(leaves_answer_standing(error.with_traceback(error.__traceback__.tb_next)))

    verdicts = []
    Product(app).table.routes()
    async with httpx2.AsyncClient(transport=httpx2.ASGITransport(watched), base_url="http://localhost") as http:
        await http.post("/notes")
    assert statuses[0] == 201
    with engine.connect() as connection:
        return *verdicts, connection.execute(text("SELECT count(*) FROM notes")).scalar()


def fail(*_):
    raise ConnectionError("the mail server is down")


def app_with(dependency, *, commits, task=fail, **options):
    app, session = FastAPI(), Depends(dependency, **options)

    @app.post("/notes", status_code=201)
    def create(tasks: BackgroundTasks, db=session):
        db.execute(INSERT)
        if commits:
            db.commit()
        tasks.add_task(task)

    return app


def closes():
    db = Sessions()
    try:
        yield db
    finally:
        db.close()


def closes_unguarded():
    db = Sessions()
    yield db
    db.close()


def session_block():
    with Session(engine) as db:
        yield db


def connection_block():
    with engine.connect() as db:
        yield db


def closing_block():
    with closing(Sessions()) as db:
        yield db


def rolls_back_and_closes():
    db = Sessions()
    try:
        yield db
    except Exception:
        log.exception("failed")
        db.rollback()
        raise
    finally:
        db.close()


async def async_blocks():
    async with AsyncSessions(), AsyncSession():
        with Sessions() as db:
            yield db


managed = contextmanager(closes)


def managed_block():
    with managed() as db:
        yield db


class Database:
    sessions = Sessions

    def __call__(self):
        with self.sessions() as db:
            yield db


def plain():
    return Sessions()


def commits_after():
    with Sessions() as db:
        yield db
        db.commit()


def commits_in_else():
    db = Sessions()
    try:
        yield db
    except Exception:
        db.rollback()
        raise
    else:
        db.commit()
    finally:
        db.close()


def commits_by_flag():
    db, failed = Sessions(), True
    try:
        yield db
        failed = False
    finally:
        if not failed:
            db.commit()
        db.close()


def begins():
    with engine.begin() as db:
        yield db


def begins_session():
    with Sessions() as db, db.begin():
        yield db


async def begins_async():
    with Sessions.begin() as db:
        yield db


class Committing(Session):
    def __exit__(self, kind, *_):
        if kind is None:
            self.commit()
        self.close()


def subclass_block():
    with Committing(engine) as db:
        yield db


def hides_a_known_name():
    Session = Committing
    with Session(engine) as db:
        yield db


transaction = asynccontextmanager(begins_async)


async def transaction_block():
    async with transaction() as db:
        yield db


def delegates():
    yield from commits_after()


@wraps(closes)
def decorated():
    yield from commits_after()


def nested(db=Depends(commits_after)):  # noqa: B008
    return db


def swallows():
    with Sessions() as db:
        try:
            yield db
            db.commit()
        except ConnectionError:
            pass


CLOSERS = [closes, closes_unguarded, session_block, connection_block, closing_block, rolls_back_and_closes]
CLOSERS += [async_blocks, managed_block, Database(), partial(closes), plain]
COMMITTERS = [commits_after, commits_in_else, commits_by_flag, begins, begins_session, begins_async, subclass_block]
COMMITTERS += [hides_a_known_name, transaction_block, delegates, decorated, nested, swallows, partial(begins)]
LOST = (True, 1) if FINISHES_EARLY else (False, 0)


@pytest.mark.parametrize("dependency", CLOSERS)
async def test_a_dependency_that_only_closes_leaves_the_answer_standing(dependency):
    assert await verdict_and_rows(app_with(dependency, commits=True)) == (True, 1)


@pytest.mark.parametrize("dependency", COMMITTERS)
async def test_a_dependency_that_was_waiting_to_commit_does_not(dependency):
    assert await verdict_and_rows(app_with(dependency, commits=False)) == LOST


@pytest.mark.skipif(FINISHES_EARLY, reason="needs a dependency's scope")
async def test_a_dependency_that_commits_before_the_answer_leaves_it_standing():
    assert await verdict_and_rows(app_with(begins, commits=False, scope="function")) == (True, 1)


async def test_an_override_is_read_in_place_of_what_it_replaces():
    app = app_with(closes, commits=False)
    app.dependency_overrides[closes] = nested
    assert await verdict_and_rows(app) == LOST


@pytest.mark.parametrize("mounted", [False, True])
async def test_a_dependency_of_an_included_router_counts(mounted):
    def request_transaction(request: Request):
        with closing(sqlite3.connect(engine.url.database, check_same_thread=False)) as request.state.db:  # noqa: SIM117
            with request.state.db:
                yield

    app, router = FastAPI(), APIRouter()

    @router.post("/notes", status_code=201)
    def create(request: Request, tasks: BackgroundTasks):
        request.state.db.execute(INSERT.text)
        tasks.add_task(fail)

    app.include_router(router, dependencies=[Depends(request_transaction)])
    if mounted:
        app, inner = FastAPI(), app
        app.mount("", inner)
    assert await verdict_and_rows(app) == LOST


async def test_a_task_may_raise_an_error_that_has_a_handler():
    async def refuse():
        raise HTTPException(404)

    assert await verdict_and_rows(app_with(closes, commits=True, task=refuse)) == (True, 1)


@pytest.mark.skipif(FINISHES_EARLY, reason="the answer would be a 500")
async def test_a_commit_that_fails_is_no_background_task():
    def fails_to_commit():
        with Sessions() as db:
            yield db
            db.execute(text("INSERT INTO missing VALUES (1)"))
            db.commit()

    assert await verdict_and_rows(app_with(fails_to_commit, commits=False, task=lambda: None)) == (False, 0)


@pytest.mark.parametrize("task", [lambda db: [db.commit], lambda db: [Session.commit, db], lambda db: [lambda: db]])
async def test_a_commit_may_be_among_the_tasks_that_never_ran(task):
    app, session = FastAPI(), Depends(closes)

    @app.post("/notes", status_code=201)
    def create(tasks: BackgroundTasks, db=session):
        db.execute(INSERT)
        tasks.add_task(fail)
        tasks.add_task(*task(db))

    assert await verdict_and_rows(app) == (False, 0)


class Logging:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        try:
            await self.app(scope, receive, send)
        except Exception as error:
            log.error("failed")
            raise error
        log.info("done")


async def test_middleware_that_cannot_commit_after_the_answer_leaves_it_standing():
    app = app_with(closes, commits=True)
    for middleware in GZipMiddleware, CORSMiddleware, Logging:
        app.add_middleware(middleware)

    @app.middleware("http")
    async def passes(request, call_next):
        return await call_next(request)

    assert await verdict_and_rows(app) == (True, 1)


class CommitsAfter(Logging):
    async def __call__(self, scope, receive, send):
        with Sessions() as scope["db"]:
            await self.app(scope, receive, send)
            scope["db"].commit()


class Begins(Logging):
    async def __call__(self, scope, receive, send):
        with engine.begin() as scope["db"]:
            return await self.app(scope, receive, send)


@pytest.mark.parametrize("middleware", [CommitsAfter, Begins])
async def test_middleware_that_was_waiting_to_commit_does_not(middleware):
    async def create(request):
        request.scope["db"].execute(INSERT)
        return Response(status_code=201, background=BackgroundTask(fail))

    app = Starlette(routes=[Route("/notes", create, methods=["POST"])])
    app.add_middleware(middleware)
    assert await verdict_and_rows(app) == (False, 0)


async def test_a_starlette_route_has_no_dependency_to_undo():
    def create(request):
        with engine.begin() as db:
            db.execute(INSERT)
        return Response(status_code=201, background=BackgroundTask(fail))

    assert await verdict_and_rows(Starlette(routes=[Route("/notes", create, methods=["POST"])])) == (True, 1)


async def test_a_task_that_middleware_adds_cancels_the_route_when_it_fails():
    app = app_with(begins, commits=False, task=lambda: None)

    @app.middleware("http")
    async def adds(request, call_next):
        response = await call_next(request)
        response.background = BackgroundTask(fail)
        return response

    assert await verdict_and_rows(app) == (False, int(FINISHES_EARLY))
