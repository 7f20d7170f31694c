"""The `broker` command as a process."""

import json
import subprocess
import sys
from contextlib import contextmanager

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
            yield {**info, "said": said}
        finally:
            process.terminate()
