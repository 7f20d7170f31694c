"""Has a Flask app generate its OpenAPI, with the extension that it uses for that."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from flask import Flask

from broker.product.routers.interface import Describe
from broker.product.routers.introspection import as_json_values, captured_by

MakeDocument = Callable[[], Any]


def describers(app: Flask) -> Iterator[Describe]:
    for find in (_smorest, _apiflask, _flask_openapi3, _restx, _flasgger):
        for generate in find(app):
            yield partial(_generated, app, generate)


def _generated(app: Flask, generate: MakeDocument) -> dict[str, Any]:
    # Some extensions build URLs, which they can do only in a request.
    trusted = app.config.get("TRUSTED_HOSTS") or ["localhost"]
    host = app.config["SERVER_NAME"] or trusted[0].removeprefix(".")
    with app.test_request_context(base_url=f"http://{host}"):
        return as_json_values(generate())


def _smorest(app: Any) -> Iterator[MakeDocument]:
    for entry in app.extensions.get("flask-smorest", {}).get("apis", {}).values():
        yield entry["ext_obj"].spec.to_dict


def _apiflask(app: Any) -> Iterator[MakeDocument]:
    if "apiflask" in sys.modules and isinstance(app, sys.modules["apiflask"].APIFlask):
        # The public `spec` is YAML text if the app is set to serve that.
        yield partial(app._get_spec, "json")


def _flask_openapi3(app: Any) -> Iterator[MakeDocument]:
    if hasattr(type(app), "api_doc"):
        yield lambda: app.api_doc


def _restx(app: Any) -> Iterator[MakeDocument]:
    restx = sys.modules.get("flask_restx")
    if restx is None:
        return
    # An Api on a blueprint is known only to the views that it has wrapped.
    values = (value for view in app.view_functions.values() for _, value in captured_by(view))
    for api in dict.fromkeys(value for value in values if issubclass(type(value), restx.Api)):
        yield restx.Swagger(api).as_dict


def _flasgger(app: Any) -> Iterator[MakeDocument]:
    swagger: Any = getattr(app, "swag", None)
    for endpoint in getattr(swagger, "endpoints", ()):
        yield partial(swagger.get_apispecs, endpoint)
