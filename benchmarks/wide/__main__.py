"""Times each kind of work at the usual size and at ten times it: `python -m benchmarks.wide`."""

import argparse
import asyncio
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.load import keep_bytecode
from benchmarks.wide import commands, frameworks, reference, review
from benchmarks.wide.rows import Rows
from benchmarks.wide.site import SIZES, site_of

GROUPS = reference.GROUPS | frameworks.GROUPS | commands.GROUPS | review.GROUPS


def _usual_groups(database: str) -> list[str]:
    """The whole matrix takes minutes, so it must be asked for. What ignores the database is timed with SQLite alone."""
    left_out = ["whole matrix"]
    if database:
        left_out += ["engineer", "review"]
    return [f"{group}:" for group in GROUPS if group not in left_out]


async def main(options: argparse.Namespace) -> None:
    only = options.only or _usual_groups(options.database)
    began = time.perf_counter()
    sizes = options.size or list(SIZES)
    table: dict[str, list[str]] = defaultdict(list)
    for size in sizes:
        async with site_of(SIZES[size], options.database) as site:
            for group, time_group in GROUPS.items():
                rows = Rows(group, only, options.rounds)
                if not rows.has_any:
                    continue
                await time_group(site, rows)
                for name, cell in rows.cells().items():
                    table[name].append(cell)
    if not table:
        raise SystemExit(f"No row's name starts so. The groups are: {', '.join(GROUPS)}.")
    print("Each cell, in ms: CPU of the server or the command, not PostgreSQL's / median latency, with eight at once\n")
    print(f"| Work | {' | '.join(sizes)} |")
    print("|---" * (len(sizes) + 1) + "|")
    for name, cells in table.items():
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"\nThis took {time.perf_counter() - began:.0f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", default="", help="a PostgreSQL URL, in place of SQLite")
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--rounds", type=int, default=3)
    about = f"a group, or the start of a row's name; it may be repeated. The groups are: {', '.join(GROUPS)}"
    parser.add_argument("--only", action="append", default=[], help=about)
    keep_bytecode()
    Path(".cache").mkdir(exist_ok=True)
    asyncio.run(main(parser.parse_args()))
