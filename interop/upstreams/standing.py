"""Stands up the outside servers that policies/broker.yaml names, for the matrix and the tests alike."""

import os
import secrets
import subprocess
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from broker.store.vault import new_key
from interop.node import installed
from tests.extensions.upstreams.servers import Upstream
from tests.support import listening, serving

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
FILES = {"notes.txt": "The launch is in May."}
PAGES = {"acme-plan": "Ship the exporter.", "globex-plan": "globex-secret"}


@dataclass
class Outside:
    files: Path
    pages: Path
    hub: Upstream
    key: str

    async def give_secrets(self, broker):
        await broker.vault.set("wiki", self.key, bound={"upstream:wiki": broker.settings.upstreams["wiki"].address})


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def fill(folder, texts):
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        path.unlink()
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def wiki_server(pages, key):
    subprocess.run(["make", "--silent", ".cache/fastmcp"], cwd=ROOT, check=True)
    sock, url = listening()
    command = [ROOT / ".cache/fastmcp/bin/python", HERE / "wiki.py", str(sock.fileno()), pages]
    with sock, running(command, env={"WIKI_KEY": key, "HOME": str(pages.parent)}, pass_fds=[sock.fileno()]):
        yield f"{url}/mcp"


@asynccontextmanager
async def standing(folder):
    """Sets the variables that point a broker at them."""
    outside = Outside(fill(folder / "files", FILES), fill(folder / "pages", PAGES), Upstream(), secrets.token_hex())
    with wiki_server(outside.pages, outside.key) as wiki:
        async with serving(outside.hub.hub()) as hub:
            variables = {
                "PATH": f"{installed(HERE)}{os.pathsep}{os.environ['PATH']}",
                "BROKER_VAULT_KEY": new_key(),
                "BROKER_UPSTREAMS__FILES__CWD": str(outside.files),
                "BROKER_UPSTREAMS__WIKI__URL": wiki,
                "BROKER_UPSTREAMS__HUB__HUB": hub,
            }
            with patch.dict(os.environ, variables):
                yield outside
