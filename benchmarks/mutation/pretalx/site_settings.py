"""The Django settings of a pretalx site that keeps its data in the folder PRODUCT_DATA, and its mail in memory."""

import os
from pathlib import Path

_DATA = Path(os.environ["PRODUCT_DATA"])

# pretalx reads these when it is imported. The empty file keeps it from looking for this machine's configuration.
os.environ["PRETALX_CONFIG_FILE"] = os.devnull
os.environ["PRETALX_DATA_DIR"] = str(_DATA / "pretalx")
os.environ["PRETALX_NO_INITIAL_LOG"] = "1"

from pretalx import settings as defaults  # noqa: E402
from pretalx.settings import *  # noqa: E402, F403

ROOT_URLCONF = "site_urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": _DATA / "pretalx.db"}}
EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
LOGGING = {"version": 1, "disable_existing_loggers": False}

# The static files are not built.
VITE_IGNORE = True
MIDDLEWARE = [name for name in defaults.MIDDLEWARE if not name.startswith("whitenoise.")]

# pretalx turns its OpenAPI document on only for a management command. Its own hook needs routes that are not served.
LOAD_SPECTACULAR = True
INSTALLED_APPS = [*defaults.INSTALLED_APPS, "drf_spectacular"]
REST_FRAMEWORK = {**defaults.REST_FRAMEWORK, "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"}
SPECTACULAR_SETTINGS = {
    **defaults.SPECTACULAR_SETTINGS,
    "SERVERS": [],
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enums"],
}

# Each mutant starts a new site. These make its tables straight from the models, and its passwords cheap.
MIGRATION_MODULES = {app.rpartition(".")[2]: None for app in INSTALLED_APPS}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
