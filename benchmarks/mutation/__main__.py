"""`python -m benchmarks.mutation`: drafts each product's matrix, and runs it unchanged and under each mutant."""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path

from benchmarks.mutation import matrix
from benchmarks.mutation.mutants import Mutant, MutationError, read_faults
from benchmarks.mutation.products import HERE, ROOT, Product, open_product, product_names
from benchmarks.mutation.results import MutantResult, ProductResult, as_markdown


def measure(product: Product, mutants: list[Mutant], output: Path, jobs: int) -> ProductResult:
    """Leaves the drafted policies and each run's report in `output`."""

    def judge(mutant: Mutant) -> MutantResult:
        if mutant.excluded:
            return MutantResult(mutant.name, mutant.route, "excluded", [mutant.excluded])
        try:
            verdict, evidence = trials.judge(mutant)
        except MutationError as error:
            verdict, evidence = "error", [str(error)]
        print(f"{product.name} {mutant.name}: {verdict}", flush=True, file=sys.stderr)
        return MutantResult(mutant.name, mutant.route, verdict, evidence)

    own_faults = frozenset(cell for fault in read_faults(product.folder) for cell in fault.cells)
    with ExitStack() as stack, ThreadPoolExecutor(jobs) as pool:
        trials = matrix.Trials(product, output, stack)
        return ProductResult(product.name, trials.unchanged, list(pool.map(judge, mutants)), own_faults)


def confirm(product: Product, mutants: list[Mutant], jobs: int) -> bool:
    names = [mutant.name for mutant in mutants]
    done = product.run("-m", "benchmarks.mutation.confirm", str(product.folder), str(jobs), *names, timeout=7200)
    print(f"## {product.name}\n{done.stdout}")
    if done.returncode != 0:
        print(done.stderr[-3000:], file=sys.stderr)
    return done.returncode == 0


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mutation", description=__doc__)
    parser.add_argument("product", choices=product_names(), nargs="+")
    parser.add_argument("--mutant", action="append", default=[], metavar="NAME", help="only this one; can be repeated")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--unchanged", action="store_true", help="only draft and run the unchanged product's matrix")
    mode.add_argument("--confirm", action="store_true", help="run no matrix; send each mutant's own requests")
    parser.add_argument("--jobs", type=int, default=1, help="how many mutants run at once")
    parser.add_argument("--output", type=Path, default=ROOT / ".cache/mutation/results", metavar="DIR")
    parser.add_argument("--environments", type=Path, default=ROOT / ".cache/mutation/environments", metavar="DIR")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def _require_known(names: list[str], products: list[Product]) -> None:
    known = [mutant.name for product in products for mutant in product.listing.mutants]
    for name in names:
        if name not in known:
            nearest = ", ".join(get_close_matches(name, known, cutoff=0))
            raise MutationError(f"there is no mutant {name}; the nearest are {nearest}")


def main() -> bool:
    options = _options()
    products = [open_product(HERE / name, options.environments) for name in options.product]
    _require_known(options.mutant, products)
    if options.confirm:
        confirmed = [confirm(product, product.choose(options.mutant), options.jobs) for product in products]
        return all(confirmed)
    results = []
    for product in products:
        mutants = [] if options.unchanged else product.choose(options.mutant)
        output = options.output.absolute() / product.name
        result = measure(product, mutants, output, options.jobs)
        (output / "result.json").write_text(json.dumps(asdict(result), indent=1, default=sorted) + "\n")
        results.append(result)
    print(as_markdown(results))
    return all(result.meets_target for result in results)


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except MutationError as error:
        sys.exit(str(error))
