"""PostgreSQL, two replicas, nginx and a sidecar's product as processes on loopback. Linux only."""

import asyncio
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response

from benchmarks.soak.product import open_notes
from broker.store.vault import new_key

HERE = Path(__file__).parent
DEPLOYMENTS = IN_PROCESS, SIDECAR = ("in-process", "sidecar")
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit; events { worker_connections 4096; }
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    upstream replicas {
        server 127.0.0.1:%d fail_timeout=1s;
        server 127.0.0.1:%d fail_timeout=1s;
        keepalive 64;
        keepalive_timeout 2s;
    }
    server {
        listen 127.0.0.1:%d;
        location / { proxy_pass http://replicas; proxy_http_version 1.1; proxy_set_header Connection "";
                     proxy_set_header Host $http_host; }
    }
}
"""


@dataclass
class Service:
    """A program that listens on `port`, and ends cleanly on the signal `gently`."""

    command: Sequence[object]
    port: int
    log: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    gently: signal.Signals = signal.SIGTERM
    user: str | None = None
    process: subprocess.Popen[bytes] = field(init=False)

    async def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(  # noqa: ASYNC220
                list(map(str, self.command)),
                cwd=self.log.parent,
                env={"PATH": os.environ["PATH"], **self.environment},
                stdout=log,
                stderr=log,
                user=self.user,
                start_new_session=True,
            )
        while not await asyncio.to_thread(self.answers):
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.command[0]} did not start:\n{self.log.read_text()[-2000:]}")
            await asyncio.sleep(0.1)

    def answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    async def stop(self, how: signal.Signals | None = None) -> None:
        if hasattr(self, "process"):
            self.process.send_signal(how or self.gently)
            try:
                await asyncio.to_thread(self.process.wait, 60)
            except subprocess.TimeoutExpired:
                self.process.kill()
                raise

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


class Postgres(Service):
    @property
    def url(self) -> str:
        return f"postgresql://broker@127.0.0.1:{self.port}/postgres"

    def answers(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False


@dataclass
class Cluster:
    folder: Path
    postgres: Postgres
    replicas: list[Service]
    nginx: Service
    environment: Mapping[str, str]
    product: Service | None
    """None if each replica holds the product itself."""


def free_ports(count: int) -> list[int]:
    """Below those that the system gives to outgoing connections, one of which could take a port during a restart."""
    ports: set[int] = set()
    while len(ports) < count:
        with suppress(OSError), socket.create_server(("127.0.0.1", 20000 + secrets.randbelow(12000))) as sock:
            ports.add(sock.getsockname()[1])
    return list(ports)


def _postgres(folder: Path, port: int, options: Sequence[str]) -> Postgres:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or Path(
        subprocess.check_output(["pg_config", "--bindir"], text=True).strip()
    )
    (data := folder / "postgres").mkdir()
    # PostgreSQL refuses to run as root.
    if user := "postgres" if os.getuid() == 0 else None:
        shutil.chown(data, user)
    create = [str(programs / "initdb"), "-D", str(data), "-U", "broker", "-A", "trust", "-E", "UTF8", "--no-sync"]
    subprocess.run(create, check=True, stdout=subprocess.DEVNULL, user=user, cwd=folder)
    command = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", *options]
    return Postgres(command, port, folder / "postgres.log", gently=signal.SIGINT, user=user)


def _replica(folder: Path, port: int, environment: Mapping[str, str], app: Sequence[str]) -> Service:
    # With a temporary folder each, as on two machines, neither can see that the other has died.
    (own := folder / str(port)).mkdir()
    command = [sys.executable, "-m", "broker", "serve", *app, "--port", port]
    return Service(command, port, folder / f"replica-{port}.log", {**environment, "TMPDIR": str(own)})


def _product(folder: Path, port: int, environment: Mapping[str, str]) -> Service:
    app = ["--factory", "benchmarks.soak.product:standalone", "--port", port, "--no-access-log"]
    # It ends at once, so that nothing takes effect after the checker has looked.
    return Service([sys.executable, "-m", "uvicorn", *app], port, folder / "product.log", environment, signal.SIGKILL)


def _write_policies(folder: Path, deployment: str, sabotage: bool) -> None:
    policies = shutil.copytree(HERE / "policies", folder / "policies")
    shutil.copy(HERE / "settings" / f"{deployment}.yaml", policies / "broker.yaml")
    if sabotage:
        routes = policies / "routes.yaml"
        unguarded = routes.read_text().replace("{approval: {terms: POST /v1/payments/preview}}", "{}")
        routes.write_text(unguarded.replace("  verify: &", "  repeatable: true\n  verify: &"))


@asynccontextmanager
async def running(
    deployment: str, variables: Mapping[str, str], *, sabotage: bool = False, postgres_options: Sequence[str] = ()
) -> AsyncIterator[Cluster]:
    """`variables` are added to the environment of the replicas and the product."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="broker-soak-")))
        folder.chmod(0o711)
        _write_policies(folder, deployment, sabotage)
        # Two replicas that made this file together could find it locked.
        open_notes(folder).close()
        database, one, other, front, behind = free_ports(5)
        postgres = _postgres(folder, database, postgres_options)
        environment = {
            "BROKER_DATABASE": postgres.url,
            "BROKER_VAULT_KEY": new_key(),
            "SOAK_SIGN_IN": secrets.token_hex(),
            "SOAK_SABOTAGE": "yes" if sabotage else "",
            "PYTHONPATH": str(HERE.parents[1]),
            **variables,
        }
        product, needed, app = None, list[Service]([postgres]), ["benchmarks.soak.product:create()"]
        if deployment == SIDECAR:
            product, app = _product(folder, behind, environment), []
            needed.append(product)
            environment["BROKER_PRODUCT__URL"] = f"http://127.0.0.1:{behind}"
        replicas = [_replica(folder, port, environment, app) for port in (one, other)]
        (folder / "nginx.conf").write_text(NGINX % (one, other, front))
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        nginx = Service([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], front, folder / "nginx.log")
        for service in (*needed, *replicas, nginx):
            stack.push_async_callback(service.stop)
        await asyncio.gather(*(service.start() for service in needed))
        await asyncio.gather(*(service.start() for service in (*replicas, nginx)))
        yield Cluster(folder, postgres, replicas, nginx, environment, product)


@asynccontextmanager
async def serving(answer: Callable[[Request], Awaitable[Response]]) -> AsyncIterator[str]:
    """Serves an outside party from this process, where no fault reaches its records. Gives its address."""
    sock = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(request_response(answer), lifespan="off", log_level="critical"))
    # `serve` would take the signals that stop the run.
    task = asyncio.create_task(server._serve([sock]))
    try:
        yield f"http://127.0.0.1:{sock.getsockname()[1]}"
    finally:
        server.should_exit = True
        await task
