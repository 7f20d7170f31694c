"""RDMO's people and their two projects, and what only the site's editors and managers can make."""

import secrets
from base64 import b64encode

from django.contrib.auth.models import Group, User
from django.contrib.sites.models import Site
from rdmo.domain.models import Attribute
from rdmo.projects.models import Membership, Project, Visibility
from rdmo.questions.models import Catalog, Page, Question, Section
from rdmo.tasks.models import Task
from rest_framework.authtoken.models import Token

_URI = {"uri_prefix": "https://example.com/terms"}
_PROJECTS = {
    "Glacier survey": {"caller": "owner", "colleague": "author", "viewer": "guest"},
    "Coral census": {"outsider": "owner"},
}


def _add_questionnaires() -> Catalog:
    """Returns the one that everybody may use."""
    catalog = Catalog.objects.create(**_URI, uri_path="plan", title_lang1="Data plan")
    section = Section.objects.create(**_URI, uri_path="data", title_lang1="Data")
    dataset, name = (Attribute.objects.create(**_URI, key=key) for key in ("dataset", "name"))
    page = Page.objects.create(**_URI, uri_path="sets", title_lang1="Data sets", attribute=dataset, is_collection=True)
    question = Question.objects.create(**_URI, uri_path="name", text_lang1="Name?", attribute=name, widget_type="text")
    catalog.sections.add(section)
    section.pages.add(page)
    page.questions.add(question)
    Task.objects.create(**_URI, uri_path="archive", title_lang1="Archive the data")
    Catalog.objects.create(**_URI, uri_path="draft", title_lang1="Unfinished plan", available=False)
    staff_only = Catalog.objects.create(**_URI, uri_path="staff", title_lang1="Staff plan")
    staff_only.groups.add(Group.objects.create(name="staff"))
    salaries = Section.objects.create(**_URI, uri_path="pay", title_lang1="Pay")
    salaries.pages.add(Page.objects.create(**_URI, uri_path="salaries", title_lang1="Salaries"))
    staff_only.sections.add(salaries)
    section.pages.add(Page.objects.create(**_URI, uri_path="costs", title_lang1="Costs"), through_defaults={"order": 1})
    return catalog


def _add_visibilities() -> None:
    """Opens one project to a group, and the other to another site. Neither has any of these people in it."""
    Visibility.objects.create(project_id=1).groups.add(Group.objects.get())
    Visibility.objects.create(project_id=2).sites.add(Site.objects.create(domain="other.example.com"))


def add_people() -> dict[str, dict[str, str]]:
    """Returns each one's delegated `token`, and their own sign-in as `person`."""
    catalog = _add_questionnaires()
    credentials = {}
    for title, roles in _PROJECTS.items():
        project = Project.objects.create(title=title, catalog=catalog, site_id=1)
        project.tasks.add(Task.objects.get())
        for name, role in roles.items():
            password = secrets.token_hex(16)
            user = User.objects.create_user(name, f"{name}@example.com", password)
            Membership.objects.create(project=project, user=user, role=role)
            basic = b64encode(f"{name}:{password}".encode()).decode()
            credentials[name] = {"token": f"Token {Token.objects.create(user=user).key}", "person": f"Basic {basic}"}
    _add_visibilities()
    return credentials
