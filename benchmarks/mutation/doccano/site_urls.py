"""doccano's own API, without the parts that need a Celery worker or that send requests to other services."""

from api import urls
from django.urls import URLPattern, URLResolver, include, path

_LEFT_OUT = {"api.views.auto_labeling", "api.views.export_dataset", "api.views.import_dataset", "api.views.task"}


def _served(patterns: list[URLPattern | URLResolver]) -> list[URLPattern]:
    views = [each for each in patterns if isinstance(each, URLPattern)]
    return [each for each in views if each.callback.__module__ not in _LEFT_OUT]


urlpatterns = [
    path("v1/", include(_served(urls.urlpatterns))),
    path("v1/projects/<int:project_id>/", include(_served(urls.urlpatterns_project))),
]
