"""Pushes one commit from a bundle to one branch, and only forwards. Nothing that the remote writes is passed on."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

from broker.core.outcome import Abort, BadArguments, Refusal
from broker.extensions.effects.adapter import Adapter, Attempt, Confirm, Terms, rejected, unreachable
from broker.extensions.effects.destination import Destination
from broker.extensions.effects.scratch import Scratch, scratch

_PART = r"[A-Za-z0-9_][A-Za-z0-9_.-]*(?<!\.)(?<!\.lock)"
_FORMS = {
    "branch": (rf"(?=.{{1,200}}\Z)(?!refs/|HEAD\Z|.*\.\.){_PART}(/{_PART})*", "a plain name, such as fix/export"),
    "commit": (r"[0-9a-f]{40}", "a whole commit id: 40 lower-case hex digits"),
    "bundle": (r"[0-9a-f]{64}", "the SHA-256 of an uploaded git bundle"),
}
_HEADER = re.compile(rb"# v(?:2 git bundle|3 git bundle\n@object-format=sha1)\n((?:-[0-9a-f]{40}.*\n){0,100})[0-9a-f]")
# Each push is bounded in memory and disk, so a limit on how many run at once bounds their sum.
_AT_ONCE = 4
# A read-back looks this many commits back from a branch's tip.
_DEPTH = 100


class PushUnclear(Exception):
    """git failed, and the remote did not say that it left the branch alone."""


class GitPush(Adapter):
    always_confirms = True

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_AT_ONCE)

    def describe(self, destination: Destination, arguments: Any) -> Terms:
        if set(arguments) != set(_FORMS):
            raise BadArguments(f"A push takes exactly these arguments: {', '.join(_FORMS)}.")
        for name, (pattern, words) in _FORMS.items():
            if not (isinstance(arguments[name], str) and re.fullmatch(pattern, arguments[name])):
                raise BadArguments(f"`{name}` must be {words}.")
        branch = arguments["branch"]
        shown = {"branch": branch, "commit": arguments["commit"]}
        return Terms(shown=shown, touches=(branch,), resource=branch, upload=arguments["bundle"], sought=shown)

    async def execute(self, attempt: Attempt, arguments: Any, content: bytes, confirm: Confirm) -> Mapping[str, Any]:
        url = attempt.destination.url
        ref = f"refs/heads/{arguments['branch']}"
        commit = arguments["commit"]
        header = _HEADER.match(content, endpos=2**20)
        if header is None:
            raise _bad_bundle("The upload is not a git bundle of a SHA-1 repository, on at most 100 base commits.")
        bases = [line[1:41].decode() for line in header[1].split(b"\n") if line]
        async with self._turns, scratch(attempt) as git:
            before = await _tip(git, url, ref)
            await _unbundle(git, url, content, bases, commit)
            if before and not await _descends(git, url, bases, before, commit):
                raise rejected(f"The branch is at {before}, and {commit} does not descend from that. Rebase on it.")
            # --force-with-lease makes git compare and swap on the tip that was just checked. Without the check of
            # descent above, it would allow a rewind.
            push = ("push", "--porcelain", f"--force-with-lease={ref}:{before or ''}")
            # A dry run comes first, because a real push that is denied access looks like one whose reply was lost.
            if not await git.succeeds(*push, "--dry-run", "--", url, f"{commit}:{ref}", remote=True):
                raise rejected("The secret may not push to this remote, or the branch has just moved.")
            attempt.sought["before"] = before
            await confirm()
            pushed, report = await git.run(*push, "--", url, f"{commit}:{ref}", remote=True)
            if pushed:
                return {"before": before}
            said_no = re.search(rf"^!\t{commit}:{re.escape(ref)}\t\[(remote )?rejected\]", report, re.MULTILINE)
            if not said_no or await _may_be_at(git, url, ref, commit):
                raise PushUnclear
        raise rejected("The remote rejected the push: the branch is protected, a hook declined, or it has moved.")

    async def read_back(self, attempt: Attempt) -> bool | None:
        sought = attempt.sought
        url = attempt.destination.url
        # `before` is stored by `confirm()`, so without it the push was never sent.
        if "before" not in sought:
            return False
        async with scratch(attempt) as git:
            tip = await _tip(git, url, f"refs/heads/{sought['branch']}")
            if tip in (sought["commit"], sought["before"]):
                return bool(tip == sought["commit"])
            # Someone has moved the branch since.
            if tip and await _fetch(git, url, [tip], f"--depth={_DEPTH}"):
                is_in_history = await git.succeeds("merge-base", "--is-ancestor", sought["commit"], tip)
                if is_in_history:
                    return True
        return None


def _bad_bundle(cause: str) -> Refusal:
    return Refusal("bundle_invalid", f"{cause} Nothing was done.", 422)


async def _tip(git: Scratch, url: str, ref: str) -> str | None:
    listed, refs = await git.run("ls-remote", "--heads", "--", url, ref, remote=True)
    if not listed:
        raise unreachable("The remote cannot be read: it is down, redirects, or does not take the secret.")
    # The pattern also matches longer names that end in it.
    found = re.search(rf"^([0-9a-f]{{40}})\t{re.escape(ref)}$", refs, re.MULTILINE)
    return found[1] if found else None


async def _may_be_at(git: Scratch, url: str, ref: str, commit: str) -> bool:
    """A rejected push may have landed anyway, if a proxy sent it twice and passed on the second answer."""
    try:
        return await _tip(git, url, ref) == commit
    except Abort:
        return True


async def _fetch(git: Scratch, url: str, commits: list[str], depth: str) -> bool:
    return await git.succeeds("fetch", "--no-tags", depth, "--", url, *commits, remote=True)


async def _unbundle(git: Scratch, url: str, content: bytes, bases: list[str], commit: str) -> None:
    if bases and not await _fetch(git, url, bases, "--depth=1"):
        raise _bad_bundle(
            "The remote does not give the commits that the bundle builds on, within 1 GiB. Bundle from one that it has."
        )
    await asyncio.to_thread((git.folder / "bundle").write_bytes, content)
    if not await git.succeeds("bundle", "unbundle", "bundle"):
        raise _bad_bundle("The bundle is damaged, or holds a file of 128 MiB or more.")
    if await git.run("cat-file", "-t", commit) != (True, "commit\n"):
        raise _bad_bundle(f"The bundle has no commit {commit}.")
    if not await git.succeeds("fsck", "--strict", "--no-dangling", commit):
        raise _bad_bundle("The bundle has objects that `git fsck --strict` refuses.")


async def _descends(git: Scratch, url: str, bases: list[str], before: str, commit: str) -> bool:
    """Whether `commit` descends from `before`. The history behind the bases is fetched only if it is needed."""
    check = ("merge-base", "--is-ancestor", before, commit)
    if await git.succeeds(*check):
        return True
    if not bases or not await _fetch(git, url, bases, "--unshallow"):
        return False
    return await git.succeeds(*check)
