"""A JMESPath expression, compiled once."""

from dataclasses import dataclass, field
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult


class TooCostly(Exception):
    """An expression has done all the work that it may."""


@dataclass(frozen=True, slots=True)
class Expression:
    """Raises ValueError if the text is malformed, or if it meets a value of a type that it cannot take."""

    text: str
    _parsed: ParsedResult = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            object.__setattr__(self, "_parsed", jmespath.compile(self.text))
        except (JMESPathError, RecursionError) as error:
            raise ValueError(f"not a JMESPath expression: {str(error).splitlines()[0].rstrip(':')}") from None

    def search(self, value: Any) -> Any:
        try:
            return self._evaluate(value)
        except TooCostly:
            raise ValueError("it takes too much work for an answer of this size") from None
        except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            # The library's message quotes the value, which may be private.
            raise ValueError(f"`{self.text}` does not fit the answer ({type(error).__name__})") from None

    def _evaluate(self, value: Any) -> Any:
        return self._parsed.search(value)
