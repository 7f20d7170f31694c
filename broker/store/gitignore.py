"""Keeps a new SQLite database, and the vault key beside it, out of version control."""

import logging
import re
import subprocess
from pathlib import Path

log = logging.getLogger("broker")


def ignore_in_git(database: Path) -> None:
    """Lists the database and its companions in the `.gitignore` beside them, if a commit could take them in."""
    folder = database.parent
    if not _may_be_committed(folder):
        return
    name = re.sub(r"[\\*?\[ ]", r"\\\g<0>", database.name)
    lines = f"# The broker's database and vault key.\n/{name}\n/{name}-*\n".encode()
    file = folder / ".gitignore"
    try:
        written = file.read_bytes() if file.exists() else b""
        if lines in written or (_is_ignored(database) and _is_ignored(Path(f"{database}-key"))):
            return
        with file.open("ab") as end:
            end.write(b"\n" + lines if written else lines)
    except OSError as error:
        log.warning("Keep %s* out of version control; %s cannot be written (%s).", database, file, error.strerror)
    else:
        log.info("Made the database %s, and listed it and its vault key in .gitignore.", database)


def _may_be_committed(folder: Path) -> bool:
    """The folder in which the broker is run counts too, since it may become a repository later."""
    folder = folder.resolve()
    return folder.is_relative_to(Path.cwd()) or any((each / ".git").exists() for each in (folder, *folder.parents))


def _is_ignored(file: Path) -> bool:
    command = ["git", "check-ignore", "--quiet", "--", file.name]
    try:
        ran = subprocess.run(command, cwd=file.parent, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return ran.returncode == 0
