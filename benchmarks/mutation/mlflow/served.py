"""The part of MLflow's API that is served."""

PREFIX = "/api/2.0/mlflow/"
_PARTS = ("experiments/", "runs/", "metrics/", "users/")
# These two belong to MLflow's pages.
_LEFT_OUT = ("metrics/get-history-bulk-interval", "users/create-ui")


def is_served(path: str) -> bool:
    name = path.removeprefix(PREFIX)
    return name.startswith(_PARTS) and name not in _LEFT_OUT
