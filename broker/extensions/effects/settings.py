"""What broker.yaml may say under `effects`, including the HTTP effects that it declares."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from broker.core.model import Duration, Jmespath, Model, did_you_mean
from broker.core.request import PLACEHOLDER

KNOWN_VALUES = ("account", "effect_id")
# The broker adds these keys to the terms. An argument with the same name would be hidden from the person who approves.
_IN_TERMS = ("destination", "request", "upload")
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")]
PathTemplate = Annotated[str, Field(pattern=r"^(/[^\s#\\]*)?$")]


class ReadBack(Model):
    """A GET that looks for the effect.

    Its expressions see the effect's values, and the answer's `status`, `text` and `json`.
    """

    path: PathTemplate
    """A template, added to the destination's URL."""
    shows: Jmespath
    """JMESPath that is true when the effect is there."""
    absent: Jmespath | None = None
    """JMESPath that is true when the answer proves that the effect is not there."""


class FilePart(Model):
    field: str
    """The form field that holds the upload."""
    name: str
    """A template for the file's name."""
    metadata: Literal["python"] | None = None
    """`python` adds the package's core metadata to the form, if it has the `name` and `version` that the form has."""


class HttpKind(Model):
    """A template holds `{value}`: an argument, a named group of its pattern, `account` or `effect_id`."""

    method: Literal["POST", "PUT", "PATCH", "DELETE"]
    """POST, PUT, PATCH or DELETE."""
    path: PathTemplate = ""
    """A template, added to the destination's URL."""
    arguments: dict[str, re.Pattern[str]] = {}
    """Each text argument, and the pattern that the whole of it must match."""
    data: str | None = None
    """The name of an argument that takes any JSON value."""
    upload: str | None = None
    """The name of an argument that holds an upload's digest. Its content is the body, or else the `file`."""
    touches: str
    """A template for what permits bound, and what the lease is on."""
    secret: Literal["bearer", "basic", "header", "signature"]
    """How the secret is sent: `bearer`, `basic`, `header` or `signature`."""
    secret_header: HeaderName | None = None
    """The header's name, for `secret: header`."""
    fence_header: HeaderName | None = None
    """The header that carries the fence, if the destination checks fences and answers 412 to an old one."""
    body: Jmespath | None = None
    """JMESPath that makes the JSON body from the values; with `file`, the fields of the form."""
    file: FilePart | None = None
    """Sends the upload as a part of a form."""
    read_back: ReadBack | None = None
    """A GET that looks for the effect."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.secret == "header") != (self.secret_header is not None):
            raise ValueError("`secret: header` and `secret_header` go together")
        if (self.file is not None) != bool(self.upload and self.body):
            raise ValueError("a form needs all of `upload`, `body` and `file`; otherwise give `upload` or `body`")
        if self.file and self.secret == "signature":
            raise ValueError("a form cannot be signed; remove `file`, or place the secret elsewhere")
        groups = [group for pattern in self.arguments.values() for group in pattern.groupindex]
        names = [*KNOWN_VALUES, *self.arguments, *groups, *filter(None, [self.upload])]
        taken = [*names, self.data, *_IN_TERMS]
        if len(set(taken)) < len(taken):
            raise ValueError(f"each value needs a name of its own, other than {', '.join(KNOWN_VALUES + _IN_TERMS)}")
        templates = [self.path, self.touches]
        if self.file:
            templates.append(self.file.name)
        if self.read_back:
            templates.append(self.read_back.path)
        for template in templates:
            for name in PLACEHOLDER.findall(template):
                if name.removesuffix("|dashed") not in names:
                    raise ValueError(f"`{{{name}}}` is not one of this effect's values{did_you_mean(name, names)}")
        return self


class UploadSettings(Model):
    max_bytes: Annotated[int, Field(gt=0, le=256 * 2**20)] = 32 * 2**20
    """The largest file. It can be 256 MiB at most, since a file is held in memory."""
    actor_bytes: PositiveInt = 256 * 2**20
    """How much one actor may have stored."""
    url_life: Duration = 600
    """How long an upload URL works."""
    keep: Duration = 86400
    """How long an uploaded file is kept."""


class EffectSettings(Model):
    enabled: bool = False
    """Offers `create_upload`, and the console's page and API for permits."""
    lease: Duration = 120
    """How long an effect may run."""
    settle: Duration = 300
    """How long after its lease a request might still be applied. Until then, absence proves nothing."""
    uploads: UploadSettings = UploadSettings()
    kinds: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")], HttpKind] = {}
    """HTTP effects beside the built-in ones, or in their place."""


SECTIONS = {"effects": EffectSettings}
