"""Makes a temporary bare repository for one effect. The broker runs git only through this module."""

import asyncio
import os
import re
import shutil
import signal
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import mkdtemp
from urllib.parse import urlsplit

from broker.extensions.effects.adapter import Attempt, unreachable
from broker.extensions.effects.http import basic

# This is the first release of git that can be told which address to connect to.
_OLDEST = (2, 37)
_OUTPUT_BYTES = 2**20
_FILE_BYTES = 2**30
_SETTINGS = {
    "http.followRedirects": "false",
    # When a reused connection dies, curl sends its request again, and git would report the second answer.
    "http.version": "HTTP/1.1",
    "http.extraHeader": "Connection: close",
    # These two make git give up by itself if the broker is killed.
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
    # What is fetched stays one file, so that the limit on a file's size bounds it.
    "fetch.unpackLimit": "1",
    "pack.threads": "1",
    "maintenance.auto": "false",
    "core.fsync": "none",
}


@dataclass(frozen=True)
class Scratch:
    folder: Path
    program: str
    settings: dict[str, str]
    authorization: str | None

    async def run(self, *arguments: str, remote: bool = False) -> tuple[bool, str]:
        """Whether git succeeded, and its output. Only a command for the `remote` gets the credential or a network."""
        settings = list(self.settings.items())
        descriptors = []
        environment = {
            "HOME": str(self.folder),
            "GIT_DIR": str(self.folder / "git"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "https:http" if remote else "",
            "GIT_ALLOC_LIMIT": "128m",
            "PATH": os.defpath,
        }
        with ExitStack() as stack:
            if remote and self.authorization and hasattr(os, "memfd_create"):
                config = os.memfd_create("config")
                descriptors.append(config)
                stack.callback(os.close, config)
                os.write(config, f'[http]\nextraHeader = "Authorization: {self.authorization}"\n'.encode())
                environment["GIT_CONFIG_GLOBAL"] = f"/proc/self/fd/{config}"
            elif remote and self.authorization:
                # Off Linux, git's processes would share one position in the file, and only the first could read it.
                settings.append(("http.extraHeader", f"Authorization: {self.authorization}"))
            environment["GIT_CONFIG_COUNT"] = str(len(settings))
            for n, (key, value) in enumerate(settings):
                environment |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
            # git has no limit of its own on what a remote may send, so a shell limits the size of its files.
            with_limits = f'ulimit -c 0 && ulimit -f {_FILE_BYTES // 512} && exec "$0" "$@"'
            process = await asyncio.create_subprocess_exec(
                "/bin/sh",
                "-c",
                with_limits,
                self.program,
                *arguments,
                cwd=self.folder,
                env=environment,
                pass_fds=descriptors,
                start_new_session=True,
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=DEVNULL,
            )
        return await _finish(process)

    async def succeeds(self, *arguments: str, remote: bool = False) -> bool:
        succeeded, _ = await self.run(*arguments, remote=remote)
        return succeeded


async def _finish(process: asyncio.subprocess.Process) -> tuple[bool, str]:
    """Waits for git, and returns whether it succeeded and its output. Too much output counts as a failure."""
    assert process.stdout
    try:
        await process.stdout.readexactly(_OUTPUT_BYTES)
        return False, ""
    except asyncio.IncompleteReadError as whole:
        return await process.wait() == 0, whole.partial.decode(errors="replace")
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()


@asynccontextmanager
async def scratch(attempt: Attempt) -> AsyncIterator[Scratch]:
    """The repository has no template. git reads none of the machine's configuration or variables but SSL_CERT_FILE."""
    url = urlsplit(attempt.destination.url)
    settings = dict(_SETTINGS)
    port = url.port or (443 if url.scheme == "https" else 80)
    addresses = await attempt.addresses(port)
    is_literal_address = addresses == (url.hostname,) or ":" in (url.hostname or "")
    if not is_literal_address:
        # git must connect to the addresses that were checked, and not look the name up again.
        pinned = ",".join(f"[{address}]" if ":" in address else address for address in addresses)
        settings["http.curloptResolve"] = f"{url.hostname}:{port}:{pinned}"
    authorities = os.environ.get("SSL_CERT_FILE")
    if authorities:
        settings["http.sslCAInfo"] = authorities
    program = shutil.which("git")
    if program is None:
        raise unreachable("The broker's machine has no git.")
    authorization = basic(attempt, attempt.destination.account or "git") if attempt.secret else None
    git = Scratch(
        folder=Path(mkdtemp(prefix="broker-git-")), program=program, settings=settings, authorization=authorization
    )
    try:
        _, output = await git.run("version")
        version = tuple(int(number) for number in re.findall(r"\d+", output)[:2])
        if version < _OLDEST or not await git.succeeds("init", "--bare", "--template=", "--object-format=sha1"):
            raise unreachable("The broker needs git 2.37 or later, and room for a temporary repository.")
        yield git
    finally:
        await asyncio.shield(asyncio.to_thread(shutil.rmtree, git.folder, ignore_errors=True))
