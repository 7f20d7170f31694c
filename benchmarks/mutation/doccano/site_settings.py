"""The Django settings of a doccano site that keeps its data in the folder PRODUCT_DATA."""

import os
from pathlib import Path

from app import settings as defaults
from app.settings import *  # noqa: F403

_DATA = Path(os.environ["PRODUCT_DATA"])

DEBUG = False
SECRET_KEY = os.urandom(32).hex()
ROOT_URLCONF = "site_urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": _DATA / "doccano.db"}}
MEDIA_ROOT = _DATA / "media"
STATIC_ROOT = None

# These are inside the installed package by default, and the upload library makes them when Django starts.
DJANGO_DRF_FILEPOND_ALLOW_EXTERNAL_UPLOAD_DIR = True
DJANGO_DRF_FILEPOND_UPLOAD_TMP = str(_DATA / "uploads")
DJANGO_DRF_FILEPOND_FILE_STORE_PATH = str(MEDIA_ROOT)

# Each mutant starts a new site. These make its tables straight from the models, and its passwords cheap.
MIGRATION_MODULES = {app.rpartition(".")[2]: None for app in [*defaults.INSTALLED_APPS, "api"]}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
