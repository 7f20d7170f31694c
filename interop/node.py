"""Installs a folder's npm packages on first use."""

import subprocess


def installed(folder):
    """The folder of the commands that `folder`/package.json brings."""
    stamp, manifest = folder / "node_modules" / ".manifest", (folder / "package.json").read_text()
    if not stamp.exists() or stamp.read_text() != manifest:
        subprocess.run(
            ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--silent"], cwd=folder, check=True
        )
        stamp.write_text(manifest)
    return folder / "node_modules" / ".bin"
