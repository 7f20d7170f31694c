"""Errors in settings that show only once the product is at hand."""

from pathlib import Path

from broker.config.files import PolicyError
from broker.config.policy import policy_file


def setting_fault(folder: Path, cause: str, *keys: str) -> PolicyError:
    """An error at the line of broker.yaml that `keys` lead to."""
    return PolicyError(policy_file(folder, "broker").origin(*keys), cause)
