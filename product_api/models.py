"""The product's tables."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from sqlalchemy import JSON, DateTime, Dialect, ForeignKey, Index, MetaData, String, TypeDecorator, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

Role = Literal["viewer", "member", "owner"]
State = Literal["open", "closed"]

# SQLite would otherwise reuse a deleted row's id, and whatever still holds that id would point at the new row.
FRESH_IDS = {"sqlite_autoincrement": True}


def now() -> datetime:
    return datetime.now(UTC)


class Instant(TypeDecorator[datetime]):
    """A time in UTC, stored without a zone so that SQLite and PostgreSQL agree."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


Id = Annotated[int, mapped_column(primary_key=True)]
Stamp = Annotated[datetime, mapped_column(Instant)]
OrgId = Annotated[int, mapped_column(ForeignKey("organizations.id", ondelete="CASCADE"))]
IssueId = Annotated[int, mapped_column(ForeignKey("issues.id", ondelete="CASCADE"))]
UserId = Annotated[int, mapped_column(ForeignKey("users.id", ondelete="CASCADE"))]
AuthorId = Annotated[int | None, mapped_column(ForeignKey("users.id", ondelete="SET NULL"))]


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )


class User(Row):
    __tablename__ = "users"
    __table_args__ = FRESH_IDS

    id: Mapped[Id]
    email: Mapped[str] = mapped_column(unique=True)
    display_name: Mapped[str]
    password_hash: Mapped[str]


class SignIn(Row):
    __tablename__ = "sessions"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[UserId] = mapped_column(index=True)
    expires_at: Mapped[Stamp]


class Organization(Row):
    __tablename__ = "organizations"
    __table_args__ = FRESH_IDS

    id: Mapped[Id]
    slug: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    last_issue: Mapped[int] = mapped_column(default=0)


class Membership(Row):
    __tablename__ = "memberships"

    org_id: Mapped[OrgId] = mapped_column(primary_key=True)
    user_id: Mapped[UserId] = mapped_column(primary_key=True, index=True)
    role: Mapped[Role] = mapped_column(String)

    org: Mapped[Organization] = relationship()
    user: Mapped[User] = relationship()


class Label(Row):
    __tablename__ = "labels"

    issue_id: Mapped[IssueId] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)


class Issue(Row):
    __tablename__ = "issues"
    __table_args__ = (UniqueConstraint("org_id", "number"), Index(None, "org_id", "run_key", "number"), FRESH_IDS)

    id: Mapped[Id]
    org_id: Mapped[OrgId]
    number: Mapped[int]
    title: Mapped[str]
    body: Mapped[str] = mapped_column(default="")
    state: Mapped[State] = mapped_column(String, default="open")
    author_id: Mapped[AuthorId]
    assignee_id: Mapped[AuthorId]
    revision: Mapped[int] = mapped_column(default=1)
    run_key: Mapped[str | None]
    created_at: Mapped[Stamp] = mapped_column(default=now)
    updated_at: Mapped[Stamp] = mapped_column(default=now)

    author: Mapped[User | None] = relationship(foreign_keys="Issue.author_id", lazy="joined")
    assignee: Mapped[User | None] = relationship(foreign_keys="Issue.assignee_id", lazy="joined")
    labels: Mapped[list[Label]] = relationship(cascade="all, delete-orphan", lazy="joined")


class Comment(Row):
    __tablename__ = "comments"
    __table_args__ = FRESH_IDS

    id: Mapped[Id]
    issue_id: Mapped[IssueId] = mapped_column(index=True)
    author_id: Mapped[AuthorId]
    body: Mapped[str]
    created_at: Mapped[Stamp] = mapped_column(default=now)

    author: Mapped[User | None] = relationship(lazy="joined")


class Attachment(Row):
    """One version of a named file. A row is never changed."""

    __tablename__ = "attachments"

    org_id: Mapped[OrgId] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    content_type: Mapped[str]
    size: Mapped[int]
    created_at: Mapped[Stamp] = mapped_column(default=now)
    content: Mapped[bytes] = mapped_column(deferred=True)


class Group(Row):
    __tablename__ = "groups"

    org_id: Mapped[OrgId] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    people: Mapped[list[str]] = mapped_column(JSON)


class Message(Row):
    """Mail that the SMTP server has accepted."""

    __tablename__ = "messages"
    __table_args__ = (Index(None, "org_id", "run_key"), FRESH_IDS)

    id: Mapped[Id]
    org_id: Mapped[OrgId]
    author_id: Mapped[AuthorId]
    message_id: Mapped[str]
    terms: Mapped[dict[str, object]] = mapped_column(JSON)
    run_key: Mapped[str | None]
    sent_at: Mapped[Stamp] = mapped_column(default=now)
