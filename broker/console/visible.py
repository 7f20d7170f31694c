"""Spells out the characters that would hide text from a reader, reorder it, or command their terminal.

Those that honest text needs, such as the joiners inside an emoji, are left alone where they do that job.
"""

import re

# Unicode counts these as printable, but they draw nothing: fillers, joiners, variation selectors, blank Braille.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_PICTURE = (
    "[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23fa\u24c2\u25aa-\u27bf\u2934\u2935\u2b05-\u2b55"
    "\u3030\u303d\u3297\u3299\U0001f004-\U0001faff]"
)
_STYLE = "[\ufe0e\ufe0f]"
# In Arabic, Persian and the scripts of India, a joiner between two letters changes how they are drawn.
_JOINING_LETTER = "[\u0620-\u065f\u066e-\u06d3\u0900-\u0963\u0981-\u0df3]"
_FLAGS = "|".join("".join(chr(0xE0000 + ord(letter)) for letter in code) for code in ("gbeng", "gbsct", "gbwls"))
_HONEST = "|".join(
    (
        f"\U0001f3f4(?:{_FLAGS})\U000e007f",
        "[0-9#*]\ufe0f\u20e3",
        f"{_PICTURE}{_STYLE}?(?:\u200d{_PICTURE}{_STYLE}?)+",
        f"{_PICTURE}{_STYLE}",
        # These emoji may be newer than Python's tables.
        "[\U0001fa70-\U0001faff]",
        f"(?<={_JOINING_LETTER})[\u200c\u200d](?={_JOINING_LETTER})",
        # A space that looks like one, as in `10 000`. A run of them could carry a message, or push text out of sight.
        "(?<=\\S)[\xa0\u2002-\u2009\u202f\u3000](?=\\S)",
    )
)


def visible(text: str, keep: str = "\n\t") -> str:
    """Writes each such character in `text` in the form ⟨U+202E⟩, except those in `keep`."""
    # Nearly all text ends here, and a page has thousands of pieces.
    if text.isprintable() and (text.isascii() or not _BLANK.search(text)):
        return text
    if "\n" in keep:
        text = text.replace("\r\n", "\n")
    hidden = [char for char in set(text).difference(keep) if not char.isprintable() or _BLANK.match(char)]
    if not hidden:
        return text
    marks = {ord(char): f"⟨U+{ord(char):04X}⟩" for char in hidden}
    # The honest parts are those at the odd places.
    parts = re.split(f"({_HONEST})", text)
    parts[::2] = [part.translate(marks) for part in parts[::2]]
    return "".join(parts)
