"""Times the sidecar beside FastMCP's `from_openapi`, on one product in a process of its own: `make bench`."""

import argparse
import asyncio
import json
import sys
import time
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from jose import jwt

from benchmarks.load import HANDSHAKE, MODERN, Sample, keep_bytecode, started
from benchmarks.peers import PYTHONS, WORK, interleaved, ratio
from benchmarks.sidecar_servers import AUDIENCE, ISSUER

MODULE = "benchmarks.sidecar_servers"
KINDS = ("broker_jwt", "fastmcp_jwt", "broker_whoami", "fastmcp_unchecked")


def callers() -> dict[str, object]:
    """Returns 64 callers' tokens, signed with RS256, and the key that verifies them."""
    key = rsa.generate_private_key(65537, 2048)
    claims = {"iss": ISSUER, "aud": AUDIENCE, "exp": int(time.time()) + 86400, "scope": "read write issues"}
    subjects = [f"user-{n}" for n in range(64)]
    tokens = {f"Bearer {jwt.encode(claims | {'sub': each}, key, 'RS256')}": each for each in subjects}
    pem = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    return {"tokens": tokens, "public_key": pem.decode()}


def rows(name: str, samples: dict[str, Sample]) -> str:
    lines = []
    for era in (HANDSHAKE, MODERN):
        ours, theirs, whoami, unchecked = (samples[f"{kind} {era}"] for kind in KINDS)
        cells = [ours, theirs, ratio(theirs, ours), whoami, unchecked, ratio(unchecked, whoami)]
        lines.append(f"| {name} | {era} | {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


async def main(options: argparse.Namespace) -> None:
    print("As a sidecar. Each cell: server CPU for each call (µs) / median latency (ms) / peak memory (MB)\n")
    print("| Work | Era | Ours, `jwt` | FastMCP, JWT | Ratio | Ours, `whoami` | FastMCP, no check | Ratio |")
    print("|---" * 8 + "|")
    setup = callers()
    async with AsyncExitStack() as stack:
        file = Path(stack.enter_context(TemporaryDirectory())) / "setup.json"
        file.write_text(json.dumps(setup))
        product = await stack.enter_async_context(started(sys.executable, "product", 20, str(file), MODULE))
        file.write_text(json.dumps(setup | {"url": product.url}))
        servers = {}
        for kind in KINDS:
            python = PYTHONS[kind.partition("_")[0]]
            servers[kind] = await stack.enter_async_context(started(python, kind, 20, str(file), MODULE))
        runs = [(kind, era) for era in (HANDSHAKE, MODERN) for kind in KINDS]
        for work in WORK:
            if work.tool and (work.routes, work.product) == (20, "plain") and options.only in work.name:
                signed = replace(work, tokens=tuple(setup["tokens"]))
                print(rows(work.name, await interleaved(signed, servers, runs, options.rounds)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="part of the name of the work to time")
    keep_bytecode()
    asyncio.run(main(parser.parse_known_args()[0]))
