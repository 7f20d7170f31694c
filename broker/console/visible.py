"""Spells out the characters that would hide text from a reader, reorder it, or command their terminal."""

import re

# Unicode counts these as printable, but they draw nothing: fillers, joiners, variation selectors, blank Braille.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)


def visible(text: str, keep: str = "\n\t") -> str:
    """Writes each such character in `text` in the form ⟨U+202E⟩, except those in `keep`."""
    hidden = [char for char in set(text).difference(keep) if not char.isprintable() or _BLANK.match(char)]
    if not hidden:
        return text
    return text.translate({ord(char): f"⟨U+{ord(char):04X}⟩" for char in hidden})
