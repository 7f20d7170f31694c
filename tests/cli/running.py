"""The `broker` command as a process."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2

BROKER = (sys.executable, "-m", "broker")


def broker(*arguments, command=BROKER, **options):
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


@contextmanager
def running_demo(data, command=BROKER):
    """Gives demo.json, with what the command printed as `said`."""
    arguments = [*command, "demo", "--port", "0", "--data", data]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=data.parent) as process:
        try:
            said = ""
            while "Ctrl-C" not in said:
                line = process.stdout.readline()
                assert line, f"the demo ended, having said: {said}"
                said += line
            info = json.loads((data / "demo.json").read_text())
            for _ in range(600):
                try:
                    httpx2.get(f"{info['url']}/v1/health", trust_env=False).raise_for_status()
                    break
                except httpx2.ConnectError:
                    time.sleep(0.05)
            yield {**info, "said": said}
        finally:
            process.terminate()
