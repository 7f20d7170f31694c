"""Serves one process of the start-up benchmark: `python -m benchmarks.startup_servers KIND ROUTES FOLDER DATABASE`."""

import sys
from pathlib import Path

from benchmarks.servers import broker, plain, serve

if __name__ == "__main__":
    kind, routes, folder, database = sys.argv[1:]
    product = plain(int(routes), Path(folder))
    if kind == "documented":
        product.app.openapi()
    serve(broker(product, Path(folder), database) if kind == "broker" else product.app)
