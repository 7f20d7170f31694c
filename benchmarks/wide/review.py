"""Times the reviewer's commands on a product with many routes. None of them reads the broker's history."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.wide.rows import Rows
from benchmarks.wide.site import Site

_APP = "many_routes:app"
_FIXTURE = """\
import os


def prepare(stage):
    os.environ["MANY_DATABASE"] = stage.database().removeprefix("sqlite:///")


def seed(stage):
    stage.actor("caller", "token-ada")
    stage.actor("outsider", "token-bob")
"""


async def review(site: Site, rows: Rows) -> None:
    folder = site.folder / "reviewed"
    last = _changed_product(folder, site.size.routes)
    # Each command has its arguments, words that it must print, and its exit status.
    commands = {
        "`init`": ("init many_routes:product --policies drafted", "routes.yaml", 0),
        "`check`": (f"check {_APP}", last, 0),
        "`diff`": (f"diff HEAD {_APP}", f"DELETE {last}/", 1),
        "`matrix`, one route": (f"matrix {_APP} --route DELETE*{last}/*", "PASS", 0),
    }
    for name, (line, wanted, status) in commands.items():
        if rows.is_chosen(name):
            await rows.command(name, line, wanted, folder=folder, status=status)


async def whole_matrix(site: Site, rows: Rows) -> None:
    folder = site.folder / "whole"
    _changed_product(folder, site.size.routes)
    await rows.command("every route", f"matrix {_APP}", "PASS", folder=folder)


def _changed_product(folder: Path, routes: int) -> str:
    """Writes the product, with a change that opens one more route. Gives the path of the last kind of thing."""
    os.environ["MANY_ROUTES"] = str(routes)
    kinds = routes // 4
    _commit_product(folder, kinds)
    last = f"/v1/things{kinds - 1}"
    with (folder / "policies/routes.yaml").open("a") as rules:
        rules.write(f"DELETE {last}/{{id}}: {{}}\n")
    return last


def _commit_product(folder: Path, kinds: int) -> None:
    objects: dict[str, Any] = {"person": {}}
    cases: dict[str, Any] = {}
    for n in range(kinds):
        path, table = f"/v1/things{n}", f"things{n}"
        objects[table] = {"create": f"POST {path}"}
        one = {"params": {"id": f"${table}.id"}, "refuses": {"outsider": 404, "anonymous": 401, "path.id": 404}}
        cases[f"GET {path}"] = {"needs": ["read"]}
        cases[f"POST {path}"] = {"needs": ["write"], "body": {"text": "${mark}"}, "effect": [table]}
        cases[f"GET {path}/{{id}}"] = {"needs": ["read"], **one}
        cases[f"DELETE {path}/{{id}}"] = {"needs": ["write"], "effect": [table], **one}
    skipped = {case: {"skip": "These tokens never end."} for case in ("revoked", "expired")}
    skipped |= {case: {"skip": "There are no organizations."} for case in ("removed-member", "lowered-role")}
    policies = folder / "policies"
    (policies / "matrix").mkdir(parents=True)
    (policies / "broker.yaml").write_text("api_root: /v1\n")
    (policies / "routes.yaml").write_text("".join(f"{route}: {{}}\n" for route in list(cases)[:-1]))
    (policies / "matrix.yaml").write_text(json.dumps({"objects": objects, "cases": skipped, "routes": cases}, indent=1))
    (policies / "matrix/fixture.py").write_text(_FIXTURE)
    shutil.copy(Path(__file__).with_name("many_routes.py"), folder)
    for line in ("init", "add .", "-c user.name=Bench -c user.email=bench@example.com commit --message Start"):
        subprocess.run(["git", *line.split()], cwd=folder, check=True, capture_output=True)


GROUPS = {"review": review, "whole matrix": whole_matrix}
