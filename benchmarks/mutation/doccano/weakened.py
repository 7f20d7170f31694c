"""The replacements that are too long for one expression in mutants.yaml."""

from collections.abc import Callable
from typing import Any

from api.permissions import IsInProjectOrAdmin
from django.db.models import Model, QuerySet

AnyMember = IsInProjectOrAdmin


def filter_without(model: type[Model], dropped: str) -> Callable[..., QuerySet]:
    """Returns the model's `filter`, but one that takes no notice of the condition `dropped`."""

    def weaker_filter(**conditions: Any) -> QuerySet:
        del conditions[dropped]
        return model.objects.filter(**conditions)

    return weaker_filter
