"""Reads a JSON file that a command wrote earlier, and that a person may have edited or saved again since."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from broker.config.files import PolicyError, explain

M = TypeVar("M", bound=BaseModel)


def read_json_file(path: Path, model: type[M], fix: str) -> M:
    """Raises PolicyError, whose message ends with `fix`, if the file is not a `model`."""
    try:
        # Given bytes, the parser also takes UTF-16 and a byte order mark, which Windows shells write.
        data: Any = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise PolicyError(str(path), f"cannot be read ({error.strerror}); {fix}") from None
    except json.JSONDecodeError as error:
        raise PolicyError(f"{path}:{error.lineno}", f"not JSON ({error.msg}); {fix}") from None
    except (ValueError, RecursionError) as error:
        raise PolicyError(str(path), f"not JSON ({error}); {fix}") from None
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        _, cause = explain(invalid)
        raise PolicyError(str(path), f"{cause}; {fix}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge can leave a key twice, and the parser would keep the last in silence."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key `{key}` is repeated")
        members[key] = value
    return members
