"""Writes a comparison as Markdown, for a pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence

from broker.matrix.diff.change import Change, Topic, code
from broker.matrix.diff.comparison import Comparison

_WIDENED_HEADINGS: dict[Topic, str] = {
    "routes": "Routes newly reachable",
    "rules": "Approvals, limits and other restrictions dropped",
    "fields": "New fields and values on open routes",
    "handlers": "Guards and code behind open routes",
    "settings": "Settings that allow more",
    "tools": "Tools that allow more",
}
_ALWAYS_BLIND = (
    "The handlers of closed routes, what open ones do besides refusing and filtering, what is checked in middleware "
    "and `authenticate`, and what an answer holds beyond its schema. `broker matrix` tests those."
)


def as_markdown(comparison: Comparison, base: str, blind_spots: Sequence[str] = ()) -> str:
    """`base` names what was compared with, and `blind_spots` are more sentences about what was not compared."""
    verdict = "Authority has widened" if comparison.has_widened else "Nothing has widened"
    counts = Counter(change.direction for change in comparison.changes)
    before, after = comparison.tokens_before, comparison.tokens_after
    lines = [
        f"## {verdict}",
        "",
        f"Compared with {code(base)}: {counts['widened']:,} widened, {counts['narrowed']:,} narrowed, "
        f"{counts['neutral']:,} other. The tools cost about {after:,} tokens ({after - before:+,}).",
    ]
    sections: dict[str, list[Change]] = {heading: [] for heading in _WIDENED_HEADINGS.values()}
    sections |= {"Narrowed": [], "Changed tools": [], "Other changes": []}
    for change in comparison.changes:
        sections[_heading_of(change)].append(change)
    for heading, changes in sections.items():
        if changes:
            lines += ["", f"### {heading}", "", *_items(changes)]
    lines += ["", "### Not compared", ""]
    lines += [f"- {sentence}" for sentence in (*comparison.blind_spots, *blind_spots, _ALWAYS_BLIND)]
    return "\n".join(lines) + "\n"


def _heading_of(change: Change) -> str:
    if change.direction == "widened":
        return _WIDENED_HEADINGS[change.topic]
    if change.direction == "narrowed":
        return "Narrowed"
    return "Changed tools" if change.topic == "tools" else "Other changes"


def _items(changes: list[Change]) -> Iterator[str]:
    by_subject: dict[str, list[str]] = {}
    for change in changes:
        by_subject.setdefault(change.subject, []).append(change.sentence)
    for subject, sentences in by_subject.items():
        if len(sentences) == 1:
            yield f"- {code(subject)}: {sentences[0]}"
        else:
            yield f"- {code(subject)}"
            yield from (f"  - {sentence}" for sentence in sentences)
