"""The bounded values that the API takes, and its pages of results."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Header, Path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints
from sqlalchemy import Select
from sqlalchemy.orm import Session

MAX_INTEGER = 2**31 - 1
SLUG = r"[a-z0-9][a-z0-9-]{0,38}"
ADDRESS = r"[A-Za-z0-9_+'-]+(\.[A-Za-z0-9_+'-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*"

Item = TypeVar("Item")


def _no_nul(text: str) -> str:
    if "\x00" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _one_line(text: str) -> str:
    if _no_nul(text).splitlines() != [text]:
        raise ValueError("must be one line")
    return text


Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), AfterValidator(_one_line)]
Tag = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50), AfterValidator(_one_line)]
Text = Annotated[str, StringConstraints(max_length=50_000), AfterValidator(_no_nul)]
Slug = Annotated[str, StringConstraints(pattern=f"^{SLUG}$")]
Email = Annotated[str, StringConstraints(max_length=254, pattern=f"^{ADDRESS}$", to_lower=True)]
Password = Annotated[str, StringConstraints(min_length=12, max_length=200)]
FileName = Annotated[str, StringConstraints(max_length=100, pattern=r"^[^./\\][^/\\]*$"), AfterValidator(_one_line)]

Org = Annotated[Slug, Path(description="The organization's short name, such as `acme`.")]
Number = Annotated[int, Path(ge=1, le=MAX_INTEGER, description="The issue's number in its organization.")]
RunKey = Annotated[Line | None, Header(alias="Idempotency-Key", include_in_schema=False)]


class InputModel(BaseModel):
    """A misspelt field or filter is an error, never dropped."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class OutputModel(BaseModel):
    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Page(OutputModel, Generic[Item]):
    items: list[Item]
    next_page: int | None
    """Pass it as `page` for more; null on the last page."""


class Paging(InputModel):
    page: int = Field(1, ge=1, le=1_000_000)
    """Which page of results, from 1."""
    per_page: int = Field(30, ge=1, le=100)
    """How many results a page holds."""

    def fetch(self, db: Session, query: Select[Any], show: Callable[[Any], Item]) -> Page[Item]:
        window = query.offset((self.page - 1) * self.per_page).limit(self.per_page + 1)
        rows = db.scalars(window).unique().all()
        next_page = self.page + 1 if len(rows) > self.per_page else None
        return Page(items=[show(row) for row in rows[: self.per_page]], next_page=next_page)
