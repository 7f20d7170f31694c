"""The adapters that every broker has."""

from functools import cache
from pathlib import Path

from broker.config.files import YamlFile
from broker.extensions.effects.adapter import Adapter
from broker.extensions.effects.git import GitPush
from broker.extensions.effects.http import Http
from broker.extensions.effects.mail import Mailer
from broker.extensions.effects.settings import EffectSettings, HttpKind


@cache
def _declared() -> dict[str, HttpKind]:
    file = YamlFile.read(Path(__file__).with_suffix(".yaml"))
    return {name: file.parse(HttpKind, written, name) for name, written in file.data.items()}


def built_in(settings: EffectSettings) -> dict[str, Adapter]:
    kinds = _declared() | settings.kinds
    return {"git": GitPush(), "mail": Mailer(), **{name: Http(kind) for name, kind in kinds.items()}}
