"""Writes a request's body in its media type: JSON, a form, multipart, text or a file."""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from broker.core.outcome import BadArguments
from broker.core.reply import media_of
from broker.openapi.shapes import ObjectFields, Schema, Shapes, types_of
from broker.openapi.styles import Parameter, json_bytes, spread, urlencoded

Kind = Literal["json", "form", "multipart", "text", "file"]

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
_OCTETS = "application/octet-stream"
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.+-]+)*", re.ASCII)
_UNQUOTABLE = re.compile(r'["\\\x00-\x1f\x7f]')
_CONTENT: Schema = {
    "text": {"type": ["string"], "description": "The content, if it is text. Give this or `base64`."},
    "base64": {"type": ["string"], "description": "The content in base64, if it is binary."},
    "media_type": {"type": ["string"], "description": "Such as image/png."},
}
_RAW_FILE: Schema = {"type": ["object"], "properties": _CONTENT, "additionalProperties": False}
_NAMED_FILE: Schema = {
    **_RAW_FILE,
    "properties": {"filename": {"type": ["string"], "minLength": 1}, **_CONTENT},
    "required": ["filename"],
}


@dataclass(frozen=True, slots=True)
class Body:
    """`schema` describes the value that the caller gives, in which a file is an object."""

    kind: Kind = "json"
    media_type: str = "application/json"
    schema: Schema = field(default_factory=dict)
    required: bool = False
    fields: ObjectFields | None = None
    parts: Mapping[str, Parameter] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """The default media type of each field that carries files."""

    def encode(self, value: Any) -> tuple[bytes, str]:
        """Returns the bytes of the body, and their content type."""
        if self.kind == "json":
            return json_bytes(value), self.media_type
        if self.kind == "text":
            return value.encode(), self.media_type
        if self.kind == "file":
            return _content("body", value), self._file_type(value)
        if self.kind == "form":
            values = [(self._part(name), each) for name, each in value.items()]
            return urlencoded(spread(values, self.parts)).encode(), self.media_type
        parts = [part for name, each in value.items() for part in self._multipart(self._part(name), each)]
        # The boundary is a hash: no content can contain its own hash, and equal arguments must give equal bytes.
        boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:40]
        line = b"--" + boundary.encode()
        body = b"".join(b"%b\r\n%b\r\n" % (line, part) for part in parts) + line + b"--\r\n"
        return body, f"{MULTIPART}; boundary={boundary}"

    def _part(self, name: str) -> Parameter:
        return self.parts.get(name) or Parameter(name, "form", style="form")

    def _file_type(self, file: Mapping[str, str]) -> str:
        """A caller may choose within a wildcard, but cannot pass a file off as a body of another type."""
        usual = _OCTETS if "*" in self.media_type else self.media_type
        chosen = _media_type("body", file, usual)
        if self.media_type != _OCTETS and not chosen.startswith(self.media_type.partition("*")[0]):
            raise BadArguments(f"`body.media_type` must match {self.media_type}.")
        return chosen

    def _multipart(self, part: Parameter, value: Any) -> Iterator[bytes]:
        if part.is_left_out(value):
            return
        items = value if isinstance(value, list) and value else [value]
        if part.name in self.files and all(isinstance(item, dict) for item in items):
            for file in items:
                media_type = _media_type(part.name, file, self.files[part.name])
                yield _head(part.name, file["filename"], media_type) + _content(part.name, file)
        elif part.style == "json":
            yield _head(part.name, None, "application/json") + json_bytes(value)
        else:
            yield from (_head(key) + text.encode() for key, text in spread([(part, value)], self.parts))


def kind_of(media_type: str) -> Kind:
    essence = media_of(media_type)
    if essence.endswith(("/json", "+json")):
        return "json"
    if essence == FORM:
        return "form"
    if essence == MULTIPART:
        return "multipart"
    if essence.startswith("text/") or essence.endswith(("xml", "yaml", "ndjson", "graphql")):
        return "text"
    return "file"


def body_of(shapes: Shapes, media_type: str, schema: Schema, required: bool, encoding: Mapping[str, Any]) -> Body:
    """Returns the body that a translated schema and an OpenAPI `encoding` describe."""
    kind = kind_of(media_type)
    if kind == "file" and "*" in media_type and shapes.types(schema) <= {"object", "array"}:
        kind = "json"
        media_type = "application/json"
    if kind == "json":
        return Body(kind, media_type.replace("*+", ""), schema, required, shapes.fields(schema))
    if kind == "file":
        return Body(kind, media_type, _RAW_FILE, required)
    if kind == "text":
        schema = schema if shapes.types(schema) == {"string"} else {}
        schema = {"description": f"The body, as {media_type}.", **schema, "type": ["string"]}
        return Body(kind, media_type.replace("*", "plain"), schema, required)
    return _form(shapes, Body(kind, media_type, {**schema, "type": ["object"]}, required), encoding)


def is_file(shapes: Shapes, schema: Schema) -> bool:
    """Whether a multipart field of this schema carries a file, or several."""
    for form in _forms_and_item_forms(shapes, schema):
        if form.get("format") == "binary":
            return True
        if "contentMediaType" in form and "contentEncoding" not in form and kind_of(form["contentMediaType"]) != "json":
            return True
    return False


def _forms_and_item_forms(shapes: Shapes, schema: Schema) -> list[Schema]:
    forms = shapes.forms(schema)
    return forms + [item for form in forms if "items" in form for item in shapes.forms(form["items"])]


def _form(shapes: Shapes, body: Body, encoding: Mapping[str, Any]) -> Body:
    """Adds to a form or multipart body how each of its fields is written."""
    fields = shapes.fields(body.schema)
    if fields is None:
        return body
    schemas = dict(fields.schemas)
    parts = {}
    files = {}
    for name, schema in fields.schemas.items():
        how = encoding.get(name, {})
        if body.kind == "multipart" and is_file(shapes, schema):
            usual = how.get("contentType") or shapes.note(schema, "contentMediaType") or ""
            files[name] = usual if _MEDIA_TYPE.fullmatch(usual) else _OCTETS
            schemas[name] = _as_files(shapes, schema)
        usual_style = "form" if name in files or "explode" in how else _usual_style(shapes, schema, how)
        style = how.get("style", usual_style)
        parts[name] = Parameter(
            name=name,
            location="form",
            schema=schemas[name],
            required=name in fields.required,
            style=style,
            explode=how.get("explode", style == "form"),
            default=shapes.note(schema, "default"),
        )
    whole = body.schema
    if files:
        whole = {"type": ["object"], "properties": schemas, "required": sorted(fields.required)}
    return replace(body, schema=whole, fields=replace(fields, schemas=schemas), parts=parts, files=files)


def _usual_style(shapes: Shapes, schema: Schema, how: Mapping[str, Any]) -> str:
    """With no style stated, OpenAPI sends a form's objects as JSON."""
    if "contentType" in how:
        return "json" if kind_of(how["contentType"]) == "json" else "form"
    types = {name for form in _forms_and_item_forms(shapes, schema) for name in types_of(form)}
    return "json" if "object" in types and "string" not in types else "form"


def _as_files(shapes: Shapes, schema: Schema) -> Schema:
    choices = {"string": _NAMED_FILE, "array": {"type": ["array"], "items": _NAMED_FILE}, "null": {"type": ["null"]}}
    types = shapes.types(schema)
    branches = [choice for name, choice in choices.items() if name in types]
    return {"description": shapes.note(schema, "description") or "A file to upload.", "anyOf": branches}


def _content(name: str, file: Mapping[str, str]) -> bytes:
    if ("text" in file) == ("base64" in file):
        raise BadArguments(f"`{name}` needs its content in exactly one of `text` and `base64`.")
    if "text" in file:
        return file["text"].encode()
    try:
        return base64.b64decode("".join(file["base64"].split()), validate=True)
    except ValueError:
        raise BadArguments(f"`{name}.base64` is not standard, padded base64. Plain text goes in `text`.") from None


def _media_type(name: str, file: Mapping[str, str], usual: str) -> str:
    if "media_type" not in file:
        if usual == _OCTETS and "text" in file and "filename" in file:
            return "text/plain"
        return usual
    if not _MEDIA_TYPE.fullmatch(file["media_type"]):
        raise BadArguments(f"`{name}.media_type` must be a media type, such as image/png.")
    return file["media_type"]


def _head(name: str, filename: str | None = None, media_type: str | None = None) -> bytes:
    if _UNQUOTABLE.search(name + (filename or "")):
        raise BadArguments(
            "The name of a form field or a file cannot hold a quote, a backslash or a control character."
        )
    head = f'Content-Disposition: form-data; name="{name}"'
    if filename:
        head += f'; filename="{filename}"'
    if media_type:
        head += f"\r\nContent-Type: {media_type}"
    return f"{head}\r\n\r\n".encode()
