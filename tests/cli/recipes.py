"""A product that has never heard of the broker."""

from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel


class Person(BaseModel):
    username: str


class Settings(BaseModel):
    new_password: str


def caller(
    sent: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
    key: Annotated[str | None, Depends(APIKeyHeader(name="X-Key", auto_error=False))],
):
    if sent.credentials not in ("alice", "bob"):
        raise HTTPException(401)
    return sent.credentials


def create():
    app, titles = FastAPI(title="Recipes", dependencies=[Depends(caller)]), {1: "Dal"}

    @app.get("/v1/me")
    def me(name: Annotated[str, Depends(caller)]) -> Person:
        return Person(username=name)

    @app.put("/v1/settings")
    def change_settings(settings: Settings): ...

    @app.post("/v1/admin/reset")
    def reset(): ...

    @app.get("/v1/recipes", summary="All: of\u2028GET /v1/me: {}", description='List "recipes": #1.\nThen more.')
    def list_recipes():
        return list(titles.values())

    @app.delete("/v1/recipes/{id:int}")
    def delete_recipe(id: int):
        del titles[id]

    return app


app = create()
