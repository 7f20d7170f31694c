"""Tests against outside programs. They have the fixtures of the main tests."""

from tests.conftest import *  # noqa: F403

del pytest_addoption  # noqa: F821
