"""Defines the base model and the value types of the policy files, such as routes, durations and rates."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from broker.core.expression import Expression
from broker.core.text import storable

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a suggestion to end an error message with, or an empty text if no known word is close."""
    close = get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


class Model(BaseModel):
    """A frozen value that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                fix = did_you_mean(str(key), cls.model_fields) or f"; the keys here are {', '.join(cls.model_fields)}"
                context = {"key": storable(str(key)), "fix": fix}
                raise PydanticCustomError("unknown_key", "unknown key `{key}`{fix}", context)
        return data


def route_name(text: object) -> str:
    """Returns the route as `METHOD /pattern`, without converters such as the `:int` in `{id:int}`."""
    parts = text.split(None, 1) if isinstance(text, str) else []
    if len(parts) != 2 or parts[0].upper() not in METHODS or not parts[1].startswith("/"):
        raise ValueError(f"`{text}` is not a route; write a method and a pattern, such as GET /v1/issues/{{number}}")
    return parts[0].upper() + " " + re.sub(r"\{(\w+):\w+\}", r"{\1}", parts[1].strip())


def seconds(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?: ?(ms|s|m|h|d))?", str(value).strip())
    if match:
        return float(match[1]) * _SECONDS[match[2] or "s"]
    raise ValueError(f"`{value}` is not a duration; write one such as 30s, 15m, 12h or 90d")


def _expression(value: object) -> Expression:
    if not isinstance(value, str):
        raise ValueError("a JMESPath expression is text; put it in quotes")
    return Expression(value)


def rate_of(text: str) -> tuple[int, float]:
    """Returns the count and the period in seconds of a rate such as 600/1m."""
    match = re.fullmatch(r"([1-9]\d*) ?/ ?([1-9]\d*)?([smhd])", text)
    if match:
        return int(match[1]), int(match[2] or 1) * _SECONDS[match[3]]
    raise ValueError(f"`{text}` is not a rate; write one such as 10/s, 600/m or 100/15m")


def _checked_rate(text: str) -> str:
    rate_of(text)
    return text


RouteName = Annotated[str, AfterValidator(route_name)]
Duration = Annotated[
    float, Field(gt=0, le=36500 * 86400), BeforeValidator(seconds), WithJsonSchema({"type": ["string", "number"]})
]
Rate = Annotated[str, AfterValidator(_checked_rate)]
Jmespath = Annotated[
    Expression,
    PlainValidator(_expression),
    PlainSerializer(lambda expression: expression.text),
    WithJsonSchema({"type": "string"}),
]
Ability = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:/-]*$")]
