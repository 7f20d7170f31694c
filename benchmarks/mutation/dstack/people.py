"""dstack's people and their two private projects.

Each person has a public key, since dstack takes only a real one. Each project has a run that is going on and one that
has finished, since no served route starts a run and only a worker ends one.
"""

import product  # isort: skip - It gives dstack its settings, so it comes first.

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from dstack._internal.core.models.configurations import TaskConfiguration
from dstack._internal.core.models.runs import RunStatus
from dstack._internal.core.models.users import GlobalRole, ProjectRole
from dstack._internal.server.db import get_session_ctx
from dstack._internal.server.models import ProjectModel, UserModel
from dstack._internal.server.services import projects, public_keys, users
from dstack._internal.server.testing import common as factories
from sqlalchemy.ext.asyncio import AsyncSession

# The first person of each project owns it.
_MEMBERS = {
    "acme": {
        "caller": ProjectRole.ADMIN,
        "colleague": ProjectRole.ADMIN,
        "manager": ProjectRole.MANAGER,
        "member": ProjectRole.USER,
    },
    "globex": {"outsider": ProjectRole.ADMIN},
}
_RUNS = {
    "acme": {"train-rocket": RunStatus.RUNNING, "score-rocket": RunStatus.DONE},
    "globex": {"train-magnet": RunStatus.RUNNING, "score-magnet": RunStatus.DONE},
}


async def _add_person(session: AsyncSession, name: str) -> UserModel:
    user = await users.create_user(session, name, GlobalRole.USER, email=f"{name}@example.com")
    key = Ed25519PrivateKey.generate().public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    await public_keys.add_user_public_key(session, user, key.decode(), f"{name}-laptop")
    return user


async def _add_runs(session: AsyncSession, project: ProjectModel, owner: UserModel) -> None:
    repo = await factories.create_repo(session, project.id, f"{project.name}-code")
    for name, status in _RUNS[project.name].items():
        task = TaskConfiguration(commands=[f"python {name}.py"])
        spec = factories.get_run_spec(repo.name, name, configuration=task)
        await factories.create_run(session, project, repo, owner, run_name=name, status=status, run_spec=spec)


async def add_people() -> dict[str, dict[str, str]]:
    """Returns each one's delegated `token`, and their own sign-in as `person`."""
    credentials = {}
    async with get_session_ctx() as session:
        for title, roles in _MEMBERS.items():
            people = [await _add_person(session, name) for name in roles]
            project = await projects.create_project_model(session, people[0], title)
            for place, user in enumerate(people):
                await projects.add_project_member(session, project, user, roles[user.name], place)
                sign_in = user.token.get_plaintext_or_error()
                credentials[user.name] = {"token": product.issue_delegated_token(sign_in), "person": sign_in}
            await _add_runs(session, project, people[0])
    return credentials
