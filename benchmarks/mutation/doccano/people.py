"""doccano's people and their two projects. Only the site's staff can make a project."""

import secrets
from io import StringIO

from api.models import SEQUENCE_LABELING, Role, RoleMapping, SequenceLabelingProject
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from rest_framework.authtoken.models import Token

_PROJECTS = {
    "Glacier survey": {
        "caller": "project_admin",
        "colleague": "annotation_approver",
        "annotator": "annotator",
        "staff": "annotator",
    },
    "Coral census": {"outsider": "project_admin"},
}


def _session_cookie(user: User) -> str:
    browser = Client()
    browser.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    return f"sessionid={browser.cookies['sessionid'].value}"


def add_people() -> dict[str, dict[str, str]]:
    """Returns each one's delegated `token`, and their own sign-in as `cookie`."""
    call_command("create_roles", stdout=StringIO())
    credentials = {}
    for title, roles in _PROJECTS.items():
        project = SequenceLabelingProject.objects.create(name=title, description=title, project_type=SEQUENCE_LABELING)
        for name, role in roles.items():
            user = User.objects.create_user(
                name, f"{name}@example.com", secrets.token_hex(16), is_staff=name == "staff"
            )
            RoleMapping.objects.create(project=project, user=user, role=Role.objects.get(name=role))
            token = Token.objects.create(user=user)
            credentials[name] = {"token": f"Token {token.key}", "cookie": _session_cookie(user)}
    return credentials
