"""`python -m benchmarks.mutation.mutated` runs `broker` in a fork for each job that it reads, and prints the status.

Each job is a line of JSON. The forks share the libraries, whose import takes longer than a route's cells do. Each
imports the product for itself.
"""

import gc
import importlib
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from benchmarks.mutation.edits import MutantFinder
from benchmarks.mutation.mutants import Mutant, MutationError, Strict
from broker.cli import main as run_broker

NOT_APPLIED = 70
TIMEOUT = 1800
_LIBRARIES = ("broker.cli.reviewer.matrix", "broker.mcp.endpoint", "sqlalchemy.orm", "fastapi")


class Job(Strict):
    arguments: list[str]
    mutant: Mutant | None
    variables: dict[str, str]
    folder: Path
    log: Path


def _run(job: Job) -> None:
    signal.alarm(TIMEOUT)
    with job.log.open("w") as log, Path(os.devnull).open() as nothing:
        for file, descriptor in ((nothing, 0), (log, 1), (log, 2)):
            os.dup2(file.fileno(), descriptor)
    os.chdir(job.folder)
    os.environ.update(job.variables)
    sys.argv[1:] = job.arguments
    finder = MutantFinder(job.mutant) if job.mutant else None
    if finder:
        finder.install()
    try:
        run_broker()
    finally:
        if finder:
            finder.require_used()


def _status_of(job: Job) -> int:
    try:
        _run(job)
    except SystemExit as ended:
        return ended.code if isinstance(ended.code, int) else int(ended.code is not None)
    except MutationError as error:
        print(error, file=sys.stderr)
        return NOT_APPLIED
    except Exception:
        traceback.print_exc()
        return 1
    return 0


def main() -> None:
    for name in _LIBRARIES:
        with suppress(ImportError):
            importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            status = _status_of(Job.model_validate_json(line))
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    main()
