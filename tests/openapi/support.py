"""What the tests of signatures share: small documents, a way to send a request, and the clients' rules."""

import re

import httpx2
import jsonschema_rs

from broker.openapi import OpenApiDocument

PORTABLE = {"type", "description", "default", "enum", "anyOf", "properties", "required", "additionalProperties"}
PORTABLE |= {"items", "minItems", "maxItems", "uniqueItems", "format", "pattern", "minLength", "maxLength"}
PORTABLE |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}


def signature(*parameters, body=None, media="application/json", path="/things", schemas=None, **request_body):
    operation = {"parameters": list(parameters)}
    if body is not None:
        content = {"schema": body, "encoding": request_body.pop("encoding", {})}
        operation["requestBody"] = {"required": True, "content": {media: content}, **request_body}
    document = {"paths": {path: {"post": operation}}, "components": {"schemas": schemas or {}}}
    return OpenApiDocument(document).signature("POST", path)


def parameter(name, location="query", schema=None, **more):
    return {"name": name, "in": location, "schema": {"type": "string"} if schema is None else schema, **more}


def fields(required=(), **properties):
    schemas = {name: {"type": each} if isinstance(each, str) else each for name, each in properties.items()}
    return {"type": "object", "properties": schemas, "required": list(required)}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


async def send(app, request):
    headers = [*request.headers, *([("content-type", request.content_type)] if request.body is not None else [])]
    url = f"http://localhost{request.path}?{request.query}"
    sent = httpx2.Request(request.method, url, headers=headers, content=request.body)
    response = await httpx2.ASGITransport(app).handle_async_request(sent)
    await response.aread()
    return response


def assert_clients_load(schema):
    assert jsonschema_rs.meta.is_valid(schema)
    assert schema["type"] == "object"
    assert schema.keys() <= {"type", "properties", "required", "additionalProperties"}
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema["properties"])
    _assert_portable(schema)


def _assert_portable(schema):
    assert schema.keys() <= PORTABLE
    assert "array" not in schema["type"] or "items" in schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    inner += [
        schema[key] for key in ("items", "additionalProperties") if schema.get(key) not in (None, {}, True, False)
    ]
    for each in inner:
        _assert_portable(each)
