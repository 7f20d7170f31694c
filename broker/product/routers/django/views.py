"""Tells from a Django view which methods it takes, and whether it is a part of the product's API."""

import inspect
import re
import sys
from collections.abc import Collection
from importlib import import_module
from typing import Any

from django.conf import settings

from broker.core.model import METHODS
from broker.product.routers.interface import METHODS_BUT_HEAD
from broker.product.routers.introspection import captured_by, function_of, looks_like_a_page, words_of

# These serve files, pages or a schema.
_INCIDENTAL_MODULES = (
    *("django.views.static", "django.views.i18n", "django.contrib.staticfiles", "django.contrib.sitemaps"),
    *("drf_spectacular.views", "drf_yasg.views", "ninja.openapi", "rest_framework.schemas", "rest_framework.routers"),
    *("debug_toolbar", "django.contrib.auth.views", "django.views.generic"),
)
_SAVES = frozenset(("save", "asave", "delete", "adelete", "create", "acreate"))


def drf_settings() -> Any:
    return import_module("rest_framework.settings").api_settings


def class_of(view: Any) -> Any:
    return getattr(view, "view_class", None) or getattr(view, "cls", None)


def is_drf(view: Any) -> bool:
    drf = sys.modules.get("rest_framework.views")
    view_class = class_of(view)
    return drf is not None and inspect.isclass(view_class) and issubclass(view_class, drf.APIView)


def ninja_operations(view: Any) -> list[Any]:
    """Returns the django-ninja operations that share a view, which are those of one path."""
    ninja = sys.modules.get("ninja.operation")
    for _, value in captured_by(view):
        if ninja and issubclass(type(value), ninja.PathView):
            return list(value.operations)
    return []


def methods_of(view: Any) -> tuple[str, ...]:
    """HEAD is listed only if it does not simply run what GET does."""
    names = _declared_methods(view)
    if not names:
        return METHODS_BUT_HEAD
    return tuple(method for method in METHODS if method in names)


def handlers_of(view: Any, method: str) -> tuple[Any, ...]:
    """Returns the view, and the class and function to which it hands a request of this method."""
    operations = [each.view_func for each in ninja_operations(view) if method in each.methods]
    action = (getattr(view, "actions", None) or {}).get(method.lower(), method.lower())
    view_class = class_of(view)
    return tuple(filter(None, (view, view_class, getattr(view_class, action, None), *operations)))


def usual_methods(view: Any) -> Collection[str]:
    """Returns the methods that a view seems to be written for. Django hands a plain function every method."""
    declared = _declared_methods(view)
    if declared:
        return declared - {"OPTIONS"}
    words = words_of(view)
    named = words.intersection(["POST", "PUT", "PATCH", "DELETE"])
    if not named and "method" not in words and words & _SAVES:
        # It would save on a GET too, which must not be drafted as a read.
        return {"POST"}
    if not named and ("body" in words or getattr(view, "csrf_exempt", False)):
        named = {"POST"}
    return {"GET", *named}


def is_incidental(view: Any, pattern: str) -> bool:
    module = getattr(class_of(view) or function_of(view), "__module__", None) or ""
    is_page = hasattr(class_of(view), "template_name") or looks_like_a_page(view, pattern)
    return module.startswith(_INCIDENTAL_MODULES) or (is_page and not is_drf(view))


def documented_name(view: Any, parameter: str) -> str:
    """Returns the name that DRF's OpenAPI gives to a path parameter, which is `id` for most that are called `pk`."""
    if not is_drf(view):
        return parameter
    if parameter == "pk" and drf_settings().SCHEMA_COERCE_PATH_PK:
        queryset = options_of(view).get("queryset", getattr(class_of(view), "queryset", None))
        model = getattr(queryset, "model", None)
        return str(model._meta.concrete_model._meta.pk.name) if model else "id"
    if getattr(settings, "SPECTACULAR_SETTINGS", {}).get("SCHEMA_COERCE_PATH_PK_SUFFIX"):
        return re.sub("_pk$", "_id", parameter)
    return parameter


def _declared_methods(view: Any) -> set[str]:
    """Returns an empty set if nothing says which methods the view takes."""
    view_class = class_of(view)
    if hasattr(view_class, "http_method_names"):
        return _methods_of_class(view, view_class)
    names = set()
    for operation in ninja_operations(view):
        names |= _without_implied_head(operation.methods)
    if names:
        return names
    for name, value in captured_by(view):
        # Django's `require_http_methods` keeps its list under this name.
        if name == "request_method_list":
            return _without_implied_head(value)
    return set()


def _methods_of_class(view: Any, view_class: Any) -> set[str]:
    actions = dict(getattr(view, "actions", None) or {})
    # DRF adds this entry itself, when the view first runs.
    if actions.get("head") == actions.get("get"):
        actions.pop("head", None)
    allowed = options_of(view).get("http_method_names", view_class.http_method_names)
    names = {name.upper() for name in allowed if name in actions or hasattr(view_class, name)}
    # Every class answers OPTIONS. One with no other handler does its work in `dispatch`, for any method.
    if names <= {"OPTIONS"}:
        return set()
    return names


def _without_implied_head(methods: Collection[str]) -> set[str]:
    if "GET" in methods:
        return set(methods) - {"HEAD"}
    return set(methods)


def options_of(view: Any) -> dict[str, Any]:
    """Returns the arguments of the view's `as_view`."""
    return getattr(view, "view_initkwargs", None) or getattr(view, "initkwargs", None) or {}
