"""Splits prose and identifiers, in any script, into lower-case words."""

import re
import unicodedata

# In Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, no space separates a word from the next or from its ending.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_NOT_WORD = re.compile(r"[^\w\x00-\x7f]")
_RUN = re.compile(r"[A-Za-z0-9\x80-\U0010ffff]+")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\D)(?=\d)|(?<=\d)(?=\D)")

# These English words say nothing about a tool. The list omits off, up, down and out, which tell tools such as
# turn_off and scale_up from their opposites. Its last line holds the pieces of contractions.
_STOP_WORD_TEXT = """
    a an the this that these those all any both each few more most other own same some such no nor not only
    i me my myself we our ours ourselves you your yours yourself yourselves he him his himself she her hers herself
    it its itself they them their theirs themselves what which who whom when where why how here there
    am is are was were be been being have has had having do does did doing can should will
    about above after against at before below between by during for from in into of on over through to under until with
    and as because but if or so than then while again further just now once too very
    d ll m re s t ve aren couldn didn doesn don hadn hasn haven isn shouldn wasn weren won wouldn
"""
ROOT_SEGMENT = re.compile(r"api|rest|v\d+(\.\d+)?")
"""A segment of a path that only says that this is the API, or which version of it."""
STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())


def runs(text: str) -> list[str]:
    """Returns each unbroken run of letters and digits, without accents.

    For a script that has no spaces, it returns each character and each pair of neighbouring characters.
    """
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))
        text = _NOT_WORD.sub(_keep_marks, text)
        text = _UNSPACED_RUN.sub(_characters_and_pairs, text)
    return _RUN.findall(text)


def words(run: str) -> list[str]:
    """Splits a run where its case changes or digits begin: `getHTTPStatus2` gives get, http, status and 2."""
    if run.isdecimal() or (run.isalpha() and (run.islower() or run.istitle())):
        return [run.casefold()]
    return [word.casefold() for word in _WORD_BOUNDARY.split(run)]


def words_in(text: str) -> list[str]:
    return [word for run in runs(text) for word in words(run)]


def _keep_marks(match: re.Match[str]) -> str:
    # Indic and Thai vowel signs are marks, which `\w` leaves out.
    return match[0] if unicodedata.category(match[0]).startswith("M") else " "


def _characters_and_pairs(match: re.Match[str]) -> str:
    run = match[0]
    pairs = [run[start : start + 2] for start in range(len(run) - 1)]
    return " ".join(["", *run, *pairs, ""])
