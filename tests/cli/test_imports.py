import subprocess
import sys

import broker


def test_calling_a_running_broker_imports_none_of_the_server():
    probe = "import sys, broker.cli.engineer.call; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    assert "broker.cli.engineer.call" in loaded
    assert not {"broker.app", "sqlalchemy", "pydantic", "mcp"}.intersection(loaded)


def test_the_package_gives_each_public_name():
    assert "Broker" in broker.__all__
    assert all(getattr(broker, name).__name__ == name for name in broker.__all__)
    assert not hasattr(broker, "Brokers")
