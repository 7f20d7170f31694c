"""Writes policies/openapi.yaml, since MLflow has no OpenAPI document. Run it with the product's Python."""

from pathlib import Path
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from mlflow.protos import databricks_pb2, service_pb2
from ruamel.yaml import YAML
from served import PREFIX, is_served

Schema = dict[str, Any]

_TYPES = {
    FieldDescriptor.CPPTYPE_BOOL: "boolean",
    FieldDescriptor.CPPTYPE_DOUBLE: "number",
    FieldDescriptor.CPPTYPE_INT32: "integer",
    FieldDescriptor.CPPTYPE_INT64: "integer",
    FieldDescriptor.CPPTYPE_STRING: "string",
}
# The routes for users and permissions have no protocol buffers. Each of their inputs is required.
_BY_HAND = {
    "POST users/create": ["username", "password"],
    "GET users/get": ["username"],
    "PATCH users/update-password": ["username", "password"],
    "PATCH users/update-admin": ["username", "is_admin"],
    "DELETE users/delete": ["username"],
    "POST experiments/permissions/create": ["experiment_id", "username", "permission"],
    "GET experiments/permissions/get": ["experiment_id", "username"],
    "PATCH experiments/permissions/update": ["experiment_id", "username", "permission"],
    "DELETE experiments/permissions/delete": ["experiment_id", "username"],
}


def _input(name: str) -> Schema:
    if name == "permission":
        return {"type": "string", "enum": ["READ", "EDIT", "MANAGE", "NO_PERMISSIONS"]}
    return {"type": "boolean" if name == "is_admin" else "string"}


def _field(field: FieldDescriptor) -> Schema:
    if field.message_type:
        schema = _message(field.message_type)
    elif field.enum_type:
        schema = {"type": "string", "enum": [value.name for value in field.enum_type.values]}
    else:
        schema = {"type": _TYPES[field.cpp_type]}
    return {"type": "array", "items": schema} if field.is_repeated else schema


def _message(message: Descriptor) -> Schema:
    schema: Schema = {"type": "object", "properties": {field.name: _field(field) for field in message.fields}}
    required = [each.name for each in message.fields if each.GetOptions().Extensions[databricks_pb2.validate_required]]
    return schema | {"required": required} if required else schema


def _operation(method: str, inputs: Schema) -> Schema:
    responses = {"200": {"description": "The request succeeded."}}
    if method != "GET":
        body = {"required": True, "content": {"application/json": {"schema": inputs}}}
        return {"requestBody": body, "responses": responses}
    parameters = [
        {"name": name, "in": "query", "required": name in inputs.get("required", ()), "schema": schema}
        for name, schema in inputs["properties"].items()
    ]
    return {"parameters": parameters, "responses": responses}


def document() -> Schema:
    paths: dict[str, Schema] = {}
    for call in service_pb2.MlflowService.DESCRIPTOR.methods:
        for endpoint in call.GetOptions().Extensions[databricks_pb2.rpc].endpoints:
            path = f"/api/2.0{endpoint.path}"
            if is_served(path):
                operation = _operation(endpoint.method, _message(call.input_type))
                paths.setdefault(path, {})[endpoint.method.lower()] = operation
    for route, names in _BY_HAND.items():
        method, name = route.split()
        inputs = {"type": "object", "properties": {each: _input(each) for each in names}, "required": list(names)}
        paths[PREFIX + name] = {method.lower(): _operation(method, inputs)}
    return {"openapi": "3.1.0", "info": {"title": "MLflow", "version": "2.22.5"}, "paths": paths}


if __name__ == "__main__":
    yaml = YAML(typ="safe")
    yaml.sort_base_mapping_type_on_output = False
    yaml.width = 120
    with (Path(__file__).parent / "policies/openapi.yaml").open("w") as file:
        file.write("# describe.py writes this file.\n")
        yaml.dump(document(), file)
