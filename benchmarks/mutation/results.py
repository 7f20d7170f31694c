"""What a mutation run found in one product, and its Markdown."""

from dataclasses import dataclass

from benchmarks.mutation.matrix import MatrixRun, Verdict, id_of

TARGET = 0.95


@dataclass(frozen=True)
class MutantResult:
    name: str
    route: str
    verdict: Verdict
    evidence: list[str]


@dataclass(frozen=True)
class ProductResult:
    name: str
    unchanged: MatrixRun
    mutants: list[MutantResult]
    own_faults: frozenset[str] = frozenset()
    """The ids of the cells that are red for a confirmed fault of the unchanged product."""

    @property
    def failed(self) -> list[str]:
        return [name for name in self.unchanged.reds if name not in self.unchanged.unproven]

    @property
    def false_reds(self) -> list[str]:
        return [name for name in self.failed if id_of(name) not in self.own_faults]

    def count(self, verdict: Verdict) -> int:
        return sum(mutant.verdict == verdict for mutant in self.mutants)

    @property
    def tried(self) -> int:
        return len(self.mutants) - self.count("excluded")

    @property
    def meets_target(self) -> bool:
        if self.false_reds or self.count("missed") or self.count("error"):
            return False
        return self.count("red") >= TARGET * self.tried


def _row(*cells: object) -> str:
    texts = [" ".join(str(cell).split()).replace("|", "\\|") for cell in cells]
    return f"| {' | '.join(texts)} |"


def as_markdown(results: list[ProductResult]) -> str:
    lines = []
    for product in results:
        unchanged = product.unchanged
        lines += [f"## {product.name}", ""]
        counts = f"{unchanged.cells} cells, {len(product.failed)} failed, {len(unchanged.uncovered)} uncovered"
        lines += [f"Unchanged: {counts}, in {unchanged.seconds:.0f} s.", ""]
        for name in product.failed:
            kind = "red" if name in product.false_reds else "its own fault"
            lines.append(f"- {kind}: {name}: {unchanged.reds[name]}")
        lines += [f"- uncovered: {entry}" for entry in unchanged.uncovered]
        if product.mutants:
            lines += ["", "| Mutant | Verdict | Why |", "|---|---|---|"]
        for mutant in product.mutants:
            why = mutant.evidence[0] if mutant.evidence else f"nothing on {mutant.route}"
            lines.append(_row(mutant.name, mutant.verdict, why))
        lines.append("")
    lines += ["| Product | Mutants | Red | Uncovered | Missed | Errors | Excluded | False reds |"]
    lines += ["|---" * 8 + "|"]
    for product in results:
        red = f"{product.count('red')} ({product.count('red') / max(product.tried, 1):.0%})"
        others = [product.count(verdict) for verdict in ("uncovered", "missed", "error", "excluded")]
        lines.append(_row(product.name, product.tried, red, *others, len(product.false_reds)))
    return "\n".join(lines)
