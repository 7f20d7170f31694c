"""The part of pretalx's API that is for events, proposals and teams."""

from django.http import HttpRequest, JsonResponse
from django.urls import URLPattern, include, path
from django.views import View
from pretalx.api import urls

_LISTS = ("submission_type-list", "track-list", "tag-list")


def not_found(request: HttpRequest, **arguments: object) -> JsonResponse:
    return JsonResponse({"detail": "There is nothing here."}, status=404)


class MissingPage(View):
    def get(self, request: HttpRequest, **arguments: object) -> JsonResponse:
        return not_found(request)


def _list_only(name: str) -> URLPattern:
    (route,) = (route for route in urls.event_router.urls if route.name == name)
    prefix = str(route.pattern).strip("^$")
    return path(prefix, route.callback.cls.as_view({"get": "list"}, **route.callback.initkwargs), name=name)


_of_event = [route for route in urls.event_router.urls if route.name.startswith("submission-")]
_of_event += [_list_only(name) for name in _LISTS]
_of_organiser = [
    route
    for route in urls.organiser_router.urls
    if route.name.startswith("team-") and "format" not in route.pattern.regex.groupindex
]

urlpatterns = [
    path("api/", include(urls.default_router.urls)),
    path("api/events/<slug:event>/", include(_of_event)),
    path("api/organisers/<slug:organiser>/", include(_of_organiser)),
    # The mails that invite someone link to these two pages, so their names must exist.
    path("orga/", include(([path("invitation/<code>", MissingPage.as_view(), name="invitation.view")], "orga"))),
    path(
        "cfp/", include(([path("<slug:event>/invite/<token>", MissingPage.as_view(), name="event.new_recover")], "cfp"))
    ),
]

# pretalx's own pages for errors need its built static files.
handler400 = "rest_framework.exceptions.bad_request"
handler404 = not_found
handler500 = "rest_framework.exceptions.server_error"
