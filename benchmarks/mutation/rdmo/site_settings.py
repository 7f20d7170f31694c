"""The Django settings of an RDMO site that keeps its data in the folder PRODUCT_DATA, and sends no mail."""

import os
from pathlib import Path

from rdmo.core import settings as defaults
from rdmo.core.settings import *  # noqa: F403

_DATA = Path(os.environ["PRODUCT_DATA"])

SECRET_KEY = os.urandom(32).hex()
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "site_urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": _DATA / "rdmo.db"}}
MEDIA_ROOT = _DATA / "media"
STATIC_ROOT = _DATA / "static"
INSTALLED_APPS = [*defaults.INSTALLED_APPS, "drf_spectacular"]
REST_FRAMEWORK = {**defaults.REST_FRAMEWORK, "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"}
PROJECT_SEND_INVITE = False
PROJECT_ISSUE_PROVIDERS = [("tracker", "Tracker", "tracker.Tracker")]

# Each mutant starts a new site. These make its tables straight from the models, and its sign-ins cheap.
MIGRATION_MODULES = {app.rpartition(".")[2]: None for app in INSTALLED_APPS}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
