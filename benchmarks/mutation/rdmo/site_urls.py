"""The part of RDMO's API that is for its ordinary users. The rest is for those who edit its questionnaires."""

from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

urlpatterns = [
    path("api/v1/projects/", include("rdmo.projects.urls.v1")),
    path("api/v1/accounts/", include("rdmo.accounts.urls.v1")),
    path("api/v1/schema/", SpectacularAPIView.as_view()),
]
