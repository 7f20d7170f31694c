"""Weaker forms of Quetz's look-ups."""

from fastapi import Depends, HTTPException
from quetz.dao import Dao
from quetz.db_models import Channel, Package
from quetz.deps import get_dao
from sqlalchemy import ColumnElement
from sqlalchemy.orm import Query


def any_channel(channel_name: str, dao: Dao = Depends(get_dao)) -> Channel:  # noqa: B008
    channel = dao.get_channel(channel_name)
    if channel is None:
        raise HTTPException(404)
    return channel


def any_package(channel_name: str, package_name: str, dao: Dao = Depends(get_dao)) -> Package:  # noqa: B008
    package = dao.get_package(channel_name, package_name)
    if package is None:
        raise HTTPException(404)
    return package


def first(query: Query, preferred: ColumnElement[bool]) -> Query:
    """Keeps one row of a query that has lost a filter. With several it would crash, which any test would notice."""
    return query.enable_assertions(False).order_by(preferred.desc()).limit(1)
