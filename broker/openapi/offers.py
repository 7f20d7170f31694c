"""Makes one body of the several media types that an operation takes, and picks the type to ask its answer in."""

from collections.abc import Callable, Collection
from dataclasses import replace

from broker.core.reply import media_of
from broker.openapi.bodies import JSON, MEDIA_RANGE, Body, is_file, is_untyped, kind_of
from broker.openapi.shapes import ObjectFields, Schema, Shapes, any_of

_JSON_PATCH = "application/json-patch+json"
_MERGE_PATCH = "application/merge-patch+json"
_PREFERRED = ("json", "form", "multipart", "text", "file")
# The steps `copy`, `move` and `test` read a field, and so could show the caller one that is hidden from them.
_WRITING_STEP: Schema = {"enum": ["add", "remove", "replace"]}
_PATCH_STEPS: Schema = {
    "type": ["array"],
    "items": {
        "type": ["object"],
        "properties": {
            "op": _WRITING_STEP,
            "path": {"type": ["string"]},
            "value": {},
        },
        "required": ["op", "path"],
    },
}


def best_body(shapes: Shapes, method: str, media_types: Collection[str], offer: Callable[[str], Body]) -> Body:
    """Returns the body in the best of the media types, with the others that some values need. `offer` reads one."""
    ranked = sorted(media_types, key=_rank)
    by_essence = {media_of(each): each for each in reversed(ranked)}
    best = offer(ranked[0])
    if best.kind == "file":
        return replace(best, other_types=tuple(ranked[1:]))
    multipart = next((each for each in ranked if kind_of(each) == "multipart"), None)
    if multipart and best.kind in ("json", "form"):
        best = _with_upload(shapes, best, offer(multipart))
    if method == "PATCH" and best.kind == "json" and by_essence.get(_JSON_PATCH, ranked[0]) != ranked[0]:
        best = _with_patch(shapes, best, offer(by_essence[_JSON_PATCH]), has_merge_patch=_MERGE_PATCH in by_essence)
    return best


def accept_for(media_types: Collection[str]) -> str:
    """Returns the `Accept` for answers of these media types. JSON is best, since the broker can see into it."""
    essences = [each for each in dict.fromkeys(map(media_of, media_types)) if MEDIA_RANGE.fullmatch(each)]
    for media_type in sorted(media_types, key=_rank):
        if kind_of(media_type) == "json" and "*" not in media_type and MEDIA_RANGE.fullmatch(media_type):
            # Its parameters are kept, because one may name the version of the API.
            return media_type
    if not essences or essences == ["*/*"]:
        return ""
    if "*/*" not in essences:
        # Django REST framework answers 406 unless one of its renderers is acceptable, even if the view uses none.
        essences.append("*/*;q=0.1")
    return ", ".join(essences)


def _rank(media_type: str) -> tuple[int, bool, bool, bool]:
    essence = media_of(media_type)
    return _PREFERRED.index(kind_of(media_type)), essence != JSON, essence != _MERGE_PATCH, essence == _JSON_PATCH


def _with_upload(shapes: Shapes, usual: Body, upload: Body) -> Body:
    """Only multipart can carry files. It is used whenever it has any, unless the other type is JSON."""
    uploaded = upload.fields
    if uploaded is None:
        return usual
    named = usual.fields.schemas if usual.fields else {}
    # An untyped field may be a file in multipart, but not if the other type has it as an ordinary one.
    files = {
        name: media_type
        for name, media_type in upload.files.items()
        if name in upload.certain_files or name not in named or is_file(shapes, named[name])
    }
    if not files:
        return usual
    upload = replace(upload, files=files)
    if usual.kind == "form":
        return upload
    if usual.fields is None:
        return replace(usual, upload=upload, offered={"anyOf": [upload.schema, usual.schema]})
    untyped = frozenset(name for name, schema in named.items() if name not in files and is_untyped(shapes, schema))
    upload = replace(upload, untyped=untyped)
    schemas = dict(named)
    for name, schema in uploaded.schemas.items():
        if name not in named:
            schemas[name] = schema
        elif name in files:
            schemas[name] = any_of([schema, named[name]])
    required = usual.fields.required & uploaded.required
    fields = ObjectFields(schemas, required, usual.fields.others, usual.fields.read_only)
    offered = {"type": ["object"], "properties": schemas, "required": sorted(required)}
    only_uploaded = frozenset(schemas.keys() - named.keys())
    return replace(usual, upload=upload, only_uploaded=only_uploaded, fields=fields, offered=offered)


def _with_patch(shapes: Shapes, usual: Body, patch: Body, *, has_merge_patch: bool) -> Body:
    if "array" not in shapes.types(patch.schema) or not shapes.note(patch.schema, "items"):
        if not has_merge_patch and patch.fields:
            # ASP.NET lists this media type for every JSON body.
            return usual
        # A document may give all its kinds of patch one schema, as Kubernetes does.
        schema = _PATCH_STEPS
    else:
        schema = {"allOf": [_PATCH_STEPS, patch.schema]}
    patch = replace(patch, schema=schema, fields=None)
    return replace(usual, patch=patch, offered={"anyOf": [usual.offered or usual.schema, patch.schema]})
