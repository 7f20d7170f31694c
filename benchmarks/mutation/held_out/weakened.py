"""Stand-ins for Fractal's access functions. Each finds the same object, and does not ask who wants it."""

from fractal_server.app.models import DatasetV2, ProjectV2, TaskV2, WorkflowTaskV2, WorkflowV2
from sqlalchemy.ext.asyncio import AsyncSession
from sqlmodel import SQLModel
from starlette.exceptions import HTTPException


async def _found(db: AsyncSession, model: type[SQLModel], key: int, **parent: int) -> SQLModel:
    row = await db.get(model, key)
    if row is None or any(getattr(row, column) != value for column, value in parent.items()):
        raise HTTPException(404)
    return row


async def anyone(**ignored: object) -> None:
    """Refuses nobody."""


async def project(*, project_id: int, db: AsyncSession, **ignored: object) -> SQLModel:
    return await _found(db, ProjectV2, project_id)


async def dataset(*, project_id: int, dataset_id: int, db: AsyncSession, **ignored: object) -> dict[str, SQLModel]:
    return {"dataset": await _found(db, DatasetV2, dataset_id, project_id=project_id)}


async def workflow(*, project_id: int, workflow_id: int, db: AsyncSession, **ignored: object) -> SQLModel:
    return await _found(db, WorkflowV2, workflow_id, project_id=project_id)


async def step(
    *, project_id: int, workflow_id: int, workflow_task_id: int, db: AsyncSession, **ignored: object
) -> tuple[SQLModel, SQLModel]:
    parent = await workflow(project_id=project_id, workflow_id=workflow_id, db=db)
    return await _found(db, WorkflowTaskV2, workflow_task_id, workflow_id=workflow_id), parent


async def task(*, task_id: int, db: AsyncSession, **ignored: object) -> SQLModel:
    return await _found(db, TaskV2, task_id)
