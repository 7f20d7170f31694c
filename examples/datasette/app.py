"""Datasette as it is installed. The broker's part is all in policies/."""

import os

from datasette.app import Datasette

readers, editors, alice = ["alice", "bob"], ["alice", "bob"], {"id": "alice"}
work = {
    "allow": {"id": readers},
    "permissions": {action: {"id": editors} for action in ("insert-row", "update-row", "delete-row")},
    "tables": {"salaries": {"allow": alice}, "tasks": {"permissions": {"drop-table": alice, "alter-table": alice}}},
}
datasette = Datasette(["work.db"], config={"databases": {"work": work}}, secret=os.environ["DATASETTE_SECRET"])
app = datasette.app()
