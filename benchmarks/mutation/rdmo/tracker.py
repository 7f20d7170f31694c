"""RDMO comes with no issue tracker, and a project can have an integration only if the site names one."""

from rdmo.projects.providers import IssueProvider


class Tracker(IssueProvider):
    fields = ({"key": "repository", "required": False},)
