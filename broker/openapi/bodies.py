"""Writes a request's body in its media type: JSON, a form, multipart, text or a file."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from pydantic_core import from_json

from broker.core.outcome import BadArguments
from broker.core.reply import media_of
from broker.openapi.shapes import ObjectFields, Schema, Shapes, distinct, types_of
from broker.openapi.styles import Parameter, Unwritable, json_bytes, spread, urlencoded

Kind = Literal["json", "form", "multipart", "text", "file"]

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
_OCTETS = "application/octet-stream"
MEDIA_RANGE = re.compile(r"[\w.+*-]+/[\w.+*-]+(; ?[\w-]+=[\w.+-]+)*", re.ASCII)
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
    """Each field that can carry files, with the media types that the document gives for them."""
    certain_files: frozenset[str] = frozenset()
    """The fields that the schema plainly marks as files."""
    part_types: Mapping[str, str] = field(default_factory=dict)
    """The media type of each multipart field that is not plain text, when it carries no file."""
    single_parts: frozenset[str] = frozenset()
    """The fields that may be an object or a list. A part for each item would not tell `[x]` from `x`."""
    untyped: frozenset[str] = frozenset()
    """The fields whose type, or whose items' type, the product can only guess from their text."""
    other_types: tuple[str, ...] = ()
    """The further media types that a file may have."""
    upload: "Body | None" = None
    """The multipart body that is sent instead when the value has a file, or a field in `only_uploaded`."""
    only_uploaded: frozenset[str] = frozenset()
    patch: "Body | None" = None
    """The JSON Patch that is sent instead when the value is a list of its steps."""
    offered: Schema | None = None
    """The schema of all the values that this body, `upload` and `patch` take."""

    def for_value(self, value: Any) -> "Body":
        """Returns the body in which this value is written."""
        if self.upload and isinstance(value, dict):
            files = self.upload.files
            if any(name in self.only_uploaded or (name in files and _files_in(each)) for name, each in value.items()):
                return self.upload
        if self.patch and isinstance(value, list) and all(isinstance(step, dict) and "op" in step for step in value):
            return self.patch
        return self

    def encode(self, value: Any) -> tuple[bytes, str]:
        """Returns the bytes of the body, and their content type."""
        if self.kind == "json":
            return json_bytes(value), self.media_type
        if self.kind == "text":
            return value.encode(), self.media_type
        if self.kind == "file":
            return _content("body", value), self._file_type(value)
        if self.kind == "form":
            values = [(self._part(name, each), each) for name, each in value.items()]
            return urlencoded(spread(values, self.parts)).encode(), self.media_type
        parts = [part for name, each in value.items() for part in self._multipart(self._part(name, each), each)]
        # The boundary is a hash: no content can contain its own hash, and equal arguments must give equal bytes.
        boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:40]
        line = b"--" + boundary.encode()
        body = b"".join(b"%b\r\n%b\r\n" % (line, part) for part in parts) + line + b"--\r\n"
        return body, f"{MULTIPART}; boundary={boundary}"

    def _part(self, name: str, value: Any) -> Parameter:
        if name in self.parts:
            return self.parts[name]
        return Parameter(name, "form", style="json" if isinstance(value, dict) else "form", absent_is_default=False)

    def _file_type(self, file: Mapping[str, str]) -> str:
        """A caller may choose within a wildcard, but cannot pass a file off as a body of another type."""
        taken = (self.media_type, *self.other_types)
        chosen = _media_type("body", file, taken)
        if _OCTETS not in taken and not any(chosen.startswith(each.partition("*")[0]) for each in taken):
            raise BadArguments(f"`body.media_type` must match {' or '.join(taken)}.")
        return chosen

    def _multipart(self, part: Parameter, value: Any) -> Iterator[bytes]:
        if part.is_left_out(value):
            return
        is_unnamed = part.name not in self.parts
        files = _files_in(value) if part.name in self.files or is_unnamed else []
        if files:
            taken = [each.strip() for each in self.files.get(part.name, "").split(",")]
            for file in files:
                media_type = _media_type(part.name, file, taken)
                yield _head(part.name, file["filename"], media_type) + _content(part.name, file)
        elif part.is_json(value):
            # Each item of a list is a part. An empty list would have none, so it is written as JSON itself.
            is_split = isinstance(value, list) and bool(value) and part.name not in self.single_parts
            for item in value if is_split else [value]:
                yield _head(part.name, None, self.part_types.get(part.name, "application/json")) + json_bytes(item)
        else:
            if part.name in self.untyped and _loses_its_type(value):
                raise Unwritable(f"`{part.name}` has no stated type, so the form could not tell text from JSON.")
            for key, text in spread([(part, value)], self.parts):
                yield _head(key, None, self.part_types.get(part.name)) + text.encode()


def _loses_its_type(value: Any) -> bool:
    if isinstance(value, list):
        return not all(isinstance(item, str) for item in value)
    if not isinstance(value, str):
        return False
    try:
        from_json(value)
    except ValueError:
        return False
    return True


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


def body_of(
    shapes: Shapes,
    media_type: str,
    schema: Schema,
    required: bool,
    encoding: Mapping[str, Any],
    *,
    absent_is_default: bool,
) -> Body:
    """Returns the body that a translated schema and an OpenAPI `encoding` describe."""
    kind = kind_of(media_type)
    if kind == "file" and "*" in media_type and shapes.types(schema) <= {"object", "array"}:
        kind = "json"
        media_type = "application/json"
    if kind == "json":
        return Body(kind, media_type.replace("*+", ""), schema, required, shapes.fields(schema))
    if kind == "file" and "*" not in media_type and any(map(_is_base64, shapes.forms(schema))):
        schema = {"description": f"The body, as {media_type} in base64.", **schema}
        kind = "text"
    if kind == "file":
        return Body(kind, media_type, _RAW_FILE, required)
    if kind == "text":
        schema = schema if shapes.types(schema) == {"string"} else {}
        schema = {"description": f"The body, as {media_type}.", **schema, "type": ["string"]}
        return Body(kind, media_type.replace("*", "plain"), schema, required)
    return _form(shapes, Body(kind, media_type, {**schema, "type": ["object"]}, required), encoding, absent_is_default)


def is_untyped(shapes: Shapes, schema: Schema) -> bool:
    """Whether a field, or each of its items, may be both text and an object."""
    types = {name for form in forms_and_item_forms(shapes, schema) for name in types_of(form)}
    return {"string", "object"} <= types


def is_file(shapes: Shapes, schema: Schema) -> bool:
    """Whether a multipart field of this schema carries a file, or several."""
    return any(map(_is_file_form, forms_and_item_forms(shapes, schema)))


def _is_file_form(form: Schema) -> bool:
    if form.get("format") in ("binary", "file") or form.get("contentEncoding") == "binary":
        return True
    return "contentMediaType" in form and not _is_base64(form) and kind_of(form["contentMediaType"]) != "json"


def _is_base64(form: Schema) -> bool:
    return form.get("format") in ("byte", "base64") or form.get("contentEncoding", "binary") != "binary"


def _may_be_file(shapes: Shapes, schema: Schema, content_type: str) -> bool:
    """In OpenAPI 3.1 a file has no type at all. A document may also mark one only by the media type of its part."""
    if kind_of(content_type) == "json" or media_of(content_type) == "text/plain":
        return False
    for form in forms_and_item_forms(shapes, schema):
        types = types_of(form)
        has_no_type = "string" in types and "object" in types and "type" not in form and "enum" not in form
        if not _is_base64(form) and (has_no_type or (content_type and "string" in types)):
            return True
    return False


def _files_in(value: Any) -> list[dict[str, str]]:
    """Returns the files that a value is, or is a list of. For any other value it returns none."""
    items = value if isinstance(value, list) else [value]
    for item in items:
        if not isinstance(item, dict) or "filename" not in item or not item.keys() <= _NAMED_FILE["properties"].keys():
            return []
        if not all(isinstance(each, str) for each in item.values()):
            return []
    return items


def forms_and_item_forms(shapes: Shapes, schema: Schema) -> list[Schema]:
    forms = shapes.forms(schema)
    return forms + [item for form in forms if "items" in form for item in shapes.forms(form["items"])]


def _form(shapes: Shapes, body: Body, encoding: Mapping[str, Any], absent_is_default: bool) -> Body:
    """Adds to a form or multipart body how each of its fields is written."""
    fields = shapes.fields(body.schema)
    if fields is None:
        others = shapes.note(body.schema, "additionalProperties")
        if body.kind == "multipart" and isinstance(others, dict) and is_file(shapes, others):
            return replace(body, schema={"type": ["object"], "additionalProperties": _with_files(shapes, others)})
        return body
    schemas = dict(fields.schemas)
    parts = {}
    files = {}
    part_types = {}
    is_multipart = body.kind == "multipart"
    for name, schema in fields.schemas.items():
        how = encoding.get(name, {})
        has_style = not how.keys().isdisjoint(("style", "explode", "allowReserved"))
        content_type = how.get("contentType", "")
        if is_multipart and (is_file(shapes, schema) or _may_be_file(shapes, schema, content_type)):
            files[name] = content_type or shapes.note(schema, "contentMediaType") or ""
            schemas[name] = _with_files(shapes, schema)
        if is_multipart and not has_style:
            part_types[name] = _part_type(shapes, schema, content_type)
        style = how.get("style", "form" if has_style else _usual_style(shapes, schema, how))
        parts[name] = Parameter(
            name=name,
            location="form",
            schema=schemas[name],
            required=name in fields.required,
            style=style,
            explode=how.get("explode", style == "form"),
            default=shapes.note(schema, "default"),
            absent_is_default=absent_is_default,
        )
    others = fields.others
    has_other_files = is_multipart and others is not None and is_file(shapes, others)
    if others is not None and has_other_files:
        others = _with_files(shapes, others)
    whole = body.schema
    if files or has_other_files:
        whole = {"type": ["object"], "properties": schemas, "required": sorted(fields.required)}
        if others is not None:
            whole["additionalProperties"] = others
    return replace(
        body,
        schema=whole,
        fields=replace(fields, schemas=schemas, others=others),
        parts=parts,
        files=files,
        single_parts=frozenset(name for name, schema in fields.schemas.items() if "object" in shapes.types(schema)),
        certain_files=frozenset(name for name in files if is_file(shapes, fields.schemas[name])),
        part_types={name: media_type for name, media_type in part_types.items() if media_type},
    )


def _part_type(shapes: Shapes, schema: Schema, content_type: str) -> str:
    """Returns the media type of a part that is no file, or an empty string if it needs none."""
    for stated in content_type.split(","):
        if _MEDIA_TYPE.fullmatch(stated.strip()):
            return stated.strip()
    return _OCTETS if any(map(_is_base64, forms_and_item_forms(shapes, schema))) else ""


def _usual_style(shapes: Shapes, schema: Schema, how: Mapping[str, Any]) -> str:
    """With no style stated, OpenAPI sends a form's objects as JSON."""
    if "contentType" in how and kind_of(how["contentType"]) == "json":
        return "json"
    if {"string", "object"} <= shapes.types(schema):
        return "text_or_json"
    if "contentType" in how:
        return "flat" if "object" in shapes.types(schema) else "form"
    types = {name for form in forms_and_item_forms(shapes, schema) for name in types_of(form)}
    return "json" if "object" in types and "string" not in types else "form"


def _with_files(shapes: Shapes, schema: Schema) -> Schema:
    """Returns the schema of a field that can carry files. It keeps the alternatives that are not files."""
    branches = []
    for form in shapes.forms(schema):
        types = types_of(form)
        is_certain = is_file(shapes, form)
        if types == ["array"]:
            limits: Schema = {key: form[key] for key in ("minItems", "maxItems") if key in form}
            branches.append({"type": ["array"], "items": _NAMED_FILE, **limits})
        elif "string" in types:
            branches.append(_NAMED_FILE)
        if is_certain and "array" in types and types != ["array"]:
            branches.append({"type": ["array"], "items": _NAMED_FILE})
        if is_certain and "null" in types:
            branches.append({"type": ["null"]})
        if not is_certain:
            branches.append(form)
    return {"description": shapes.note(schema, "description") or "A file to upload.", "anyOf": distinct(branches)}


def _content(name: str, file: Mapping[str, str]) -> bytes:
    if ("text" in file) == ("base64" in file):
        raise BadArguments(f"`{name}` needs its content in exactly one of `text` and `base64`.")
    if "text" in file:
        return file["text"].encode()
    try:
        return base64.b64decode("".join(file["base64"].split()), validate=True)
    except ValueError:
        raise BadArguments(f"`{name}.base64` is not standard, padded base64. Plain text goes in `text`.") from None


def _media_type(name: str, file: Mapping[str, str], taken: Sequence[str]) -> str:
    """Returns the type that the caller gave, or else the one of those `taken` that best suits the file."""
    if "media_type" not in file:
        concrete = [each for each in taken if _MEDIA_TYPE.fullmatch(each)]
        if "filename" in file and (len(concrete) > 1 or any("*" in each for each in taken)):
            guessed = _known_types().guess_type(file["filename"])[0] or ""
            if guessed and any(guessed.startswith(each.partition("*")[0]) for each in taken):
                return guessed
        usual = concrete[0] if concrete else _OCTETS
        if usual == _OCTETS and "text" in file and "filename" in file:
            return "text/plain"
        return usual
    if not _MEDIA_TYPE.fullmatch(file["media_type"]):
        raise BadArguments(f"`{name}.media_type` must be a media type, such as image/png.")
    return file["media_type"]


@cache
def _known_types() -> mimetypes.MimeTypes:
    """This is Python's own table, and not the machine's, so that equal arguments give equal bytes on every replica."""
    return mimetypes.MimeTypes()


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
