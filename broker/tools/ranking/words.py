"""Splits prose and identifiers, in any script, into lower-case words."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, in which spaces do not set words apart from each other or endings.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_NOT_WORD = re.compile(r"[^\w\x00-\x7f]")
_RUN = re.compile(r"[A-Za-z0-9\x80-\U0010ffff]+")
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\D)(?=\d)|(?<=\d)(?=\D)")


def runs(text: str) -> list[str]:
    """Unbroken letters and digits, without accents. A script with no spaces gives its characters and their pairs."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
        text = _UNSPACED_RUN.sub(_spread, _NOT_WORD.sub(_keep_marks, text))
    return _RUN.findall(text)


def words(run: str) -> list[str]:
    """`getHTTPStatus2` gives get, http, status and 2."""
    return [word.casefold() for word in _JOINT.split(run)]


def _keep_marks(match: re.Match[str]) -> str:
    # Indic and Thai vowel signs are marks, which `\w` leaves out.
    return match[0] if unicodedata.category(match[0]).startswith("M") else " "


def _spread(match: re.Match[str]) -> str:
    run = match[0]
    return " ".join(["", *run, *(run[start : start + 2] for start in range(len(run) - 1)), ""])
