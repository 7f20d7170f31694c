"""Rewrites a Swagger 2.0 document as OpenAPI 3.0."""

from collections.abc import Mapping
from typing import Any

from broker.openapi.bodies import FORM, JSON, MULTIPART, kind_of
from broker.openapi.errors import Unsupported
from broker.openapi.references import follow, follow_or_keep

OPERATION_KEYS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")

_REPLACED = ("swagger", "host", "basePath", "schemes", "consumes", "produces", "securityDefinitions")
# Swagger writes a parameter's schema into the parameter, beside these keys.
_PARAMETER_KEYS = ("name", "in", "description", "required", "allowEmptyValue", "collectionFormat")
_DELIMITED_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}
_FLOW_KEYS = ("authorizationUrl", "tokenUrl", "scopes")


def is_swagger(root: Mapping[str, Any]) -> bool:
    # YAML reads an unquoted 2.0 as a number.
    return str(root.get("swagger")) in ("2.0", "2")


def from_swagger(root: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns a Swagger 2.0 document as OpenAPI 3.0, and any other document as it is. `root` is not changed.

    The schemas stay under `definitions`, so that references and error messages still name the places that the
    document's author knows. A part that cannot be read is passed on as it is, and fails only its own operation.
    """
    if not is_swagger(root):
        return root
    converted = {key: value for key, value in root.items() if key not in _REPLACED}
    converted["openapi"] = "3.0.3"
    converted["servers"] = [{"url": root.get("basePath") or "/"}]
    schemes = root.get("securityDefinitions")
    if isinstance(schemes, Mapping):
        converted["components"] = {"securitySchemes": {name: _security_scheme(each) for name, each in schemes.items()}}
    paths = root.get("paths")
    if isinstance(paths, Mapping):
        converted["paths"] = {path: _path_item(root, item) for path, item in paths.items()}
    return converted


def _security_scheme(scheme: Any) -> Any:
    if not isinstance(scheme, Mapping):
        return scheme
    if scheme.get("type") == "basic":
        return {**scheme, "type": "http", "scheme": "basic"}
    if scheme.get("type") == "oauth2":
        name = str(scheme.get("flow"))
        flow = {key: scheme[key] for key in _FLOW_KEYS if key in scheme}
        return {"type": "oauth2", "flows": {_FLOWS.get(name, name): flow}}
    return scheme


def _path_item(root: Mapping[str, Any], source: Any) -> Any:
    item = follow_or_keep(root, source)
    if not isinstance(item, Mapping):
        return item
    # The path's parameters move into each operation, because a body can be among them.
    converted = {key: value for key, value in item.items() if key != "parameters"}
    for method in OPERATION_KEYS:
        if isinstance(item.get(method), Mapping):
            converted[method] = _operation(root, follow_or_keep(root, item[method]), _listed(item.get("parameters")))
    return converted


def _operation(root: Mapping[str, Any], operation: Mapping[str, Any], of_path: list[Any]) -> dict[str, Any]:
    converted = {key: value for key, value in operation.items() if key not in _REPLACED}
    parameters = []
    body = None
    fields: dict[str, Mapping[str, Any]] = {}
    for source in (*of_path, *_listed(operation.get("parameters"))):
        parameter = follow_or_keep(root, source)
        if not isinstance(parameter, Mapping) or "$ref" in parameter:
            parameters.append(parameter)
        elif parameter.get("in") == "body":
            body = parameter
        elif parameter.get("in") == "formData" and isinstance(parameter.get("name"), str):
            fields[parameter["name"]] = parameter
        else:
            parameters.append(_parameter(parameter))
    converted["parameters"] = parameters

    consumes = _media_types(root, operation, "consumes") or [JSON]
    if body is not None:
        converted["requestBody"] = _body(body, consumes)
    elif fields:
        converted["requestBody"] = _form(fields, consumes)

    responses = operation.get("responses")
    if isinstance(responses, Mapping):
        # A document that does not say what it produces may answer in any media type.
        produces = _media_types(root, operation, "produces") or ["*/*"]
        converted["responses"] = {status: _response(root, each, produces) for status, each in responses.items()}
    return converted


def _parameter(parameter: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: parameter[key] for key in ("name", "in", "description", "required") if key in parameter}
    return {**kept, **_style(parameter), "schema": _schema(parameter)}


def _schema(parameter: Mapping[str, Any]) -> Any:
    if "schema" in parameter:
        # Swagger allows this only for a body, but generators write it elsewhere too.
        return parameter["schema"]
    schema = {key: value for key, value in parameter.items() if key not in _PARAMETER_KEYS}
    schema.setdefault("type", "string")
    return schema


def _style(parameter: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the `style` and `explode` that write a list as the parameter's `collectionFormat` does."""
    if parameter.get("type") != "array":
        return {}
    written = str(parameter.get("collectionFormat", "csv"))
    if written in _DELIMITED_STYLES:
        return {"style": _DELIMITED_STYLES[written], "explode": False}
    return {"explode": written == "multi"}


def _body(parameter: Mapping[str, Any], consumes: list[str]) -> dict[str, Any]:
    kept = {key: parameter[key] for key in ("description", "required") if key in parameter}
    return {**kept, "content": {media_type: {"schema": parameter.get("schema")} for media_type in consumes}}


def _form(fields: Mapping[str, Mapping[str, Any]], consumes: list[str]) -> dict[str, Any]:
    properties = {}
    for name, field in fields.items():
        properties[name] = _schema(field)
        if "description" in field:
            properties[name] = {"allOf": [properties[name]], "description": field["description"]}
    required = [name for name, field in fields.items() if field.get("required") is True]
    content = {
        "schema": {"type": "object", "properties": properties, "required": required},
        "encoding": {name: _style(field) for name, field in fields.items()},
    }
    # A document often leaves `consumes` at its JSON default, which cannot carry a form.
    media_types = [each for each in consumes if kind_of(each) in ("form", "multipart")] or [FORM]
    if any(map(_is_file, fields.values())):
        media_types = [MULTIPART]
    return {"required": bool(required), "content": dict.fromkeys(media_types, content)}


def with_form_fields(root: Mapping[str, Any], operation: Mapping[str, Any]) -> Mapping[str, Any]:
    """Moves Swagger's `formData` parameters into the body of an OpenAPI 3 operation.

    flask-smorest writes them for a view that takes both a form and files.
    """
    parameters = []
    fields = {}
    for each in _listed(operation.get("parameters")):
        if isinstance(each, Mapping) and each.get("in") == "formData" and isinstance(each.get("name"), str):
            fields[each["name"]] = each
        else:
            parameters.append(each)
    if not fields:
        return operation
    try:
        content = follow(root, operation.get("requestBody")).get("content") or {}
        for media_type, each in content.items():
            schema = follow(root, each.get("schema"))
            if kind_of(media_type) not in ("form", "multipart") or "properties" not in schema:
                return operation
            for name, field in schema["properties"].items():
                fields.setdefault(name, {"schema": field, "required": name in schema.get("required", ())})
    except (Unsupported, AttributeError, TypeError):
        # The parameters stay, and fail only this operation.
        return operation
    return {**operation, "parameters": parameters, "requestBody": _form(fields, list(content))}


def _is_file(field: Mapping[str, Any]) -> bool:
    schema = _schema(field)
    if not isinstance(schema, Mapping):
        return False
    forms = [each for each in (schema, schema.get("items")) if isinstance(each, Mapping)]
    return any(each.get("type") == "file" or each.get("format") == "binary" for each in forms)


def _response(root: Mapping[str, Any], source: Any, produces: list[str]) -> Any:
    response = follow_or_keep(root, source)
    if not isinstance(response, Mapping) or "$ref" in response:
        return response
    content = {media_type: {"schema": response.get("schema")} for media_type in produces}
    return {"description": response.get("description", ""), "headers": response.get("headers", {}), "content": content}


def _media_types(root: Mapping[str, Any], operation: Mapping[str, Any], key: str) -> list[str]:
    return [str(each) for each in _listed(operation.get(key, root.get(key)))]


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
