"""MLflow's people and their two experiments, each of which has one run."""

import secrets

from mlflow.entities import Metric, RunTag
from product import auth, issue_token, tracking

_EXPERIMENTS = {
    "Glacier survey": {"caller": "MANAGE", "colleague": "EDIT", "viewer": "READ"},
    "Reef census": {"outsider": "MANAGE"},
}
_STARTED = 1_700_000_000_000


def add_person(name: str) -> dict[str, str]:
    """Returns their delegated `token`, and their own sign-in as `person`."""
    auth.store.create_user(name, secrets.token_hex(16))
    return {"token": issue_token(name, delegated=True), "person": issue_token(name, delegated=False)}


def add_people() -> dict[str, dict[str, str]]:
    credentials = {}
    for title, permissions in _EXPERIMENTS.items():
        experiment = tracking.create_experiment(title)
        for name, permission in permissions.items():
            credentials[name] = add_person(name)
            auth.store.create_experiment_permission(experiment, name, permission)
        owner = next(iter(permissions))
        run = tracking.create_run(experiment, owner, _STARTED, [RunTag("stage", "draft")], f"{title} baseline")
        tracking.log_metric(run.info.run_id, Metric("loss", 0.25, _STARTED, 0))
    return credentials
