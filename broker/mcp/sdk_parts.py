"""Loads the SDK's checks on a request, without the rest of the SDK.

Importing any module under `mcp` first runs the package's `__init__`, which imports the client, both servers and their
dependencies. That takes about 15 MB, and a well-formed request needs none of it. If a release of the SDK is laid out
differently, each function here falls back to a plain import, which only costs that memory.
"""

import logging
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["inbound", "methods", "transport_security"]


def _load_alone(package: str, module: str) -> ModuleType:
    """Runs one file of the SDK under a name of ours, so that a later `import mcp` is not affected."""
    sdk = find_spec("mcp")
    if sdk and sdk.submodule_search_locations:
        folders = [str(Path(folder, package)) for folder in sdk.submodule_search_locations]
        spec = PathFinder.find_spec(f"{__name__}.{module}", folders)
        if spec and spec.loader:
            loaded = sys.modules[spec.name] = module_from_spec(spec)
            with suppress(ImportError):
                spec.loader.exec_module(loaded)
                return loaded
    return import_module(f"mcp.{package}.{module}")


def _load_methods() -> ModuleType:
    """Has pydantic build each message's validator when it is first used. Building all of them takes 5 MB."""
    try:
        from mcp_types._wire_base import WireModel
    except ImportError:
        return import_module("mcp_types.methods")
    config = WireModel.model_config
    WireModel.model_config = config | {"defer_build": True}
    try:
        return import_module("mcp_types.methods")
    finally:
        WireModel.model_config = config


if TYPE_CHECKING:
    from mcp.server import transport_security
    from mcp.shared import inbound
    from mcp_types import methods
else:
    methods = _load_methods()
    inbound = _load_alone("shared", "inbound")
    transport_security = _load_alone("server", "transport_security")
    # The module names its logger after itself, and operators know that logger by the SDK's name.
    transport_security.logger = logging.getLogger("mcp.server.transport_security")
