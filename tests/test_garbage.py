"""The broker leaves the host's garbage collector as it found it."""

import gc
import subprocess
import sys

import pytest

from broker import Broker, PolicyError
from tests.notes import ROUTES, TOOLS


@pytest.mark.parametrize("is_enabled", [True, False])
async def test_a_start_a_reload_and_a_failure_each_leave_the_collector_as_it_was(mount, notes, policies, is_enabled):
    if not is_enabled:
        gc.disable()
    try:
        wire = await mount(notes.app, ROUTES, TOOLS)
        wire.broker.reload()
        with pytest.raises(PolicyError):
            Broker(notes.app, policies=policies("not a route: {}"))
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


@pytest.mark.slow
@pytest.mark.parametrize("is_frozen", [True, False])
def test_an_import_neither_freezes_the_hosts_objects_nor_thaws_them(is_frozen):
    code = f"""
import gc
kept = []
if {is_frozen}:
    gc.freeze()
from broker import Broker
is_watched = any(each is kept for each in gc.get_objects())
assert gc.isenabled() and is_watched != {is_frozen}
"""
    subprocess.run([sys.executable, "-c", code], check=True)
