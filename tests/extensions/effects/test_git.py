"""Pushes to git's own HTTP backend."""

import asyncio
import os
import socket
import subprocess
from pathlib import Path

import pytest
from starlette.responses import PlainTextResponse, RedirectResponse

from tests.extensions.effects.conftest import FORMS, SECRET, Front
from tests.support import serving

pytestmark = pytest.mark.slow


class Clone:
    """Someone's checkout of the remote, which it reaches by its path."""

    def __init__(self, bench, remote, folder):
        self.bench, self.remote, self.folder = bench, remote, folder
        folder.mkdir()
        self.git("clone", str(remote), ".")

    def git(self, *arguments, given=b""):
        who = ("-c", "user.name=A", "-c", "user.email=a@example.com")
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        options = {"cwd": self.folder, "env": environment, "input": given, "capture_output": True, "check": True}
        output = subprocess.run(["git", *who, *arguments], **options).stdout
        return output if arguments[0] == "bundle" else output.decode().strip()

    def commit(self, text):
        (self.folder / "README.md").write_text(text)
        self.git("commit", "-am", text)
        return self.git("rev-parse", "HEAD")

    def branches(self):
        return dict(line.split()[::-1] for line in self.git("ls-remote", "--refs", "origin").splitlines())

    async def push(self, revisions="origin/main..HEAD", **given):
        bundle = await self.bench.upload(self.git("bundle", "create", "-", revisions))
        arguments = {"branch": "fix/a", "commit": self.git("rev-parse", "HEAD"), "bundle": bundle}
        return await self.bench.run("git", arguments | given)


@pytest.fixture
async def clone(bench, targets, tmp_path):
    await bench.name("git", f"{targets.url}/git/code.git")
    clone = Clone(bench, targets.folder / "code.git", tmp_path / "clone")
    clone.base, clone.first = clone.git("rev-parse", "HEAD"), clone.commit("One")
    return clone


@pytest.mark.parametrize("revisions", ["origin/main..HEAD", "HEAD"])
async def test_a_push_makes_a_branch_and_moves_it_forward(clone, revisions):
    assert (await clone.push(revisions)).outcome["status"] == "verified"
    later = clone.commit("Two")
    moved = await clone.push(revisions)
    assert (moved.outcome["status"], moved.json()["result"]) == ("verified", {"before": clone.first})
    assert clone.branches() == {"refs/heads/main": clone.base, "refs/heads/fix/a": later}


async def test_a_branch_that_lies_behind_the_bundles_base_moves_forward(clone):
    clone.git("push", "origin", f"{clone.base}:refs/heads/fix/a", "HEAD:main")
    later = clone.commit("Two")
    assert ((await clone.push()).outcome["status"], clone.branches()["refs/heads/fix/a"]) == ("verified", later)


async def test_a_branch_is_never_rewound_or_rewritten(clone):
    later = clone.commit("Two")
    clone.git("push", "origin", "HEAD:refs/heads/fix/a")
    rewind = await clone.push(commit=clone.first)
    clone.git("reset", "--hard", clone.first)
    clone.commit("Other")
    assert [rewind.outcome["code"], (await clone.push()).outcome["code"]] == ["destination_refused"] * 2
    assert clone.branches()["refs/heads/fix/a"] == later


async def test_a_branch_that_moves_during_the_push_is_left_as_it_is(clone, targets):
    async def overtaken(scope, receive, send):
        clone.git("push", "origin", f"{clone.base}:refs/heads/fix/a")
        await targets(scope, receive, send)

    targets.front.instead = overtaken
    assert (await clone.push()).verdict == ("refused", "not_started", "destination_refused")
    assert clone.branches()["refs/heads/fix/a"] == clone.base


@pytest.mark.parametrize("decoy", ["refs/heads/x/refs/heads/fix/a", "refs/tags/refs/heads/fix/a"])
async def test_a_ref_with_a_similar_name_is_neither_read_nor_moved(clone, decoy):
    clone.git("--git-dir", str(clone.remote), "update-ref", decoy, clone.base)
    result = await clone.push()
    refs = clone.branches()
    assert refs[decoy] == clone.base
    assert refs.get("refs/heads/fix/a") == {"verified": clone.first, "refused": None}[result.outcome["status"]]


async def test_a_branch_that_is_an_option_or_a_refspec_is_refused(clone, targets):
    for branch in [
        *("--mirror", "-f", "--repo=x", "+main", "a:main", ":main", "fix/*", "a b", "a\n", "a..b", "a/", "a//b", "a."),
        *("refs/tags/v1", "../tags/v1", "HEAD", "@", "a@{1}", "a.lock", "a/.b", "a^", "", "é", "x" * 201, None, ["a"]),
    ]:
        assert (await clone.push(branch=branch)).outcome["code"] == "invalid_arguments", branch
    assert (await clone.push(commit="HEAD")).outcome["code"] == "invalid_arguments"
    assert targets.front.requests == []


async def test_a_bad_bundle_is_refused(clone, bench, targets):
    whole = clone.git("bundle", "create", "-", "HEAD")
    refused = [await clone.push(bundle=await bench.upload(content)) for content in (b"", b"text", whole[:-30])]
    refused += [await clone.push(commit=id) for id in ("1" * 40, clone.git("rev-parse", "HEAD^{tree}"))]
    clone.commit("Two")
    refused.append(await clone.push("HEAD~1..HEAD"))
    tree = clone.git("mktree", given=f"100644 blob {clone.git('rev-parse', 'HEAD:README.md')}\t.git\n".encode())
    clone.git("update-ref", "HEAD", clone.git("commit-tree", tree, "-p", clone.base, "-m", "Bad"))
    refused.append(await clone.push())
    assert ([each.outcome["code"] for each in refused], targets.front.writes()) == (["bundle_invalid"] * 7, 0)


async def test_a_small_bundle_cannot_make_git_hold_a_huge_file(clone, targets):
    with (clone.folder / "README.md").open("wb") as file:
        file.truncate(2**27 + 1)
    clone.git("-c", "core.bigFileThreshold=1m", "commit", "-am", "Zeros")
    assert ((await clone.push()).outcome["code"], targets.front.writes()) == ("bundle_invalid", 0)


async def test_a_remote_cannot_fill_the_disk(clone, targets, monkeypatch):
    for n in range(4):
        (clone.folder / str(n)).write_bytes(os.urandom(40_000))
    clone.git("add", ".")
    clone.commit("Each file fits, and together they do not")
    clone.git("push", "origin", "HEAD:main")
    clone.commit("Two")
    monkeypatch.setattr("broker.extensions.effects.scratch._FILE_BYTES", 2**16, raising=False)
    assert ((await clone.push()).outcome["code"], targets.front.writes()) == ("bundle_invalid", 0)


async def test_a_lost_reply_is_verified_even_after_the_branch_has_moved_on(clone, bench, targets):
    targets.front.lose = "reply"
    lost = await clone.push()
    assert (lost.outcome["status"], clone.branches()["refs/heads/fix/a"]) == ("unknown", clone.first)
    clone.commit("Two")
    clone.git("push", "origin", "HEAD:refs/heads/fix/a")
    assert (await bench.status(lost), targets.front.writes()) == ("verified", 1)


async def test_a_push_that_landed_is_not_called_refused(clone, bench, targets):
    async def repeated(scope, receive, send):
        clone.git("push", "origin", "HEAD:refs/heads/fix/a")
        await targets(scope, receive, send)

    targets.front.instead = repeated
    assert await bench.status(await clone.push()) == "verified"


async def test_a_lost_request_fails_once_it_is_fenced(clone, bench, targets, clock):
    targets.front.lose = "request"
    lost = await clone.push()
    assert await bench.reconcile(lost) == "unknown"
    clock.now += 430
    assert (await bench.reconcile(lost), list(clone.branches())) == ("failed", ["refs/heads/main"])


async def test_a_remote_that_refuses_and_echoes_the_secret_shows_it_to_nobody(clone, targets):
    hook = clone.remote / "hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\necho {' '.join(FORMS)}\nexit 1\n")
    hook.chmod(0o755)
    assert (await clone.push()).outcome["code"] == "destination_refused"
    targets.front.instead = PlainTextResponse(" ".join(FORMS), 403)
    targets.front.when = lambda scope: b"receive-pack" in scope["query_string"]
    assert (await clone.push()).outcome["code"] == "destination_refused"
    targets.front.when = lambda scope: True
    assert (await clone.push()).outcome["code"] == "destination_unavailable"
    assert list(clone.branches()) == ["refs/heads/main"]


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="needs Linux")
async def test_the_secret_is_in_no_argument_variable_or_file_while_git_runs(clone, targets, tmp_path, monkeypatch):
    seen, start = [], asyncio.create_subprocess_exec

    def watched(*arguments, **options):
        seen.append(repr((arguments, options)).encode())
        return start(*arguments, **options)

    async def looking(scope, receive, send):
        seen.extend(path.read_bytes() for path in Path(tmp_path / "temporary").rglob("*") if path.is_file())
        await targets(scope, receive, send)

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    targets.front.instead = looking
    assert (await clone.push()).outcome["status"] == "verified"
    assert any(b"'push'" in each for each in seen) and any(b"bare = true" in each for each in seen)
    assert not [form for form in FORMS for each in seen if form.encode() in each]


async def test_off_linux_the_secret_is_in_no_argument_and_reaches_only_commands_for_the_remote(clone, monkeypatch):
    told, start = set(), asyncio.create_subprocess_exec

    def watched(*arguments, **options):
        assert not [form for form in FORMS if form in repr(arguments)]
        if any(form in repr(options) for form in FORMS):
            told.update({"ls-remote", "fetch", "push", "bundle", "fsck", "init"}.intersection(arguments))
        return start(*arguments, **options)

    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    assert ((await clone.push()).outcome["status"], told) == ("verified", {"ls-remote", "fetch", "push"})
    assert clone.branches()["refs/heads/fix/a"] == clone.first


@pytest.mark.parametrize("step", ["info/refs", "git-receive-pack"])
async def test_a_redirect_is_not_followed(clone, targets, second, step):
    async def redirect(scope, receive, send):
        await RedirectResponse(f"{second.url}{scope['path']}?{scope['query_string'].decode()}")(scope, receive, send)

    targets.front.when, targets.front.instead = lambda scope: scope["path"].endswith(step), redirect
    assert (await clone.push()).outcome["status"] in ("unavailable", "unknown")
    assert (second.requests, list(clone.branches())) == ([], ["refs/heads/main"])


async def test_the_machines_variables_configuration_hooks_and_helpers_count_for_nothing(
    clone, targets, second, tmp_path, monkeypatch
):
    home, ran = tmp_path / "home", tmp_path / "ran"
    (home / "hooks").mkdir(parents=True)
    for name in ("pre-push", "reference-transaction"):
        (home / "hooks" / name).write_text(f"#!/bin/sh\ntouch {ran}\n")
        (home / "hooks" / name).chmod(0o755)
    config = f"""
        [url "{second.url}/"]\ninsteadOf = {targets.url}/\npushInsteadOf = {targets.url}/
        [http]\nproxy = {second.url}\n[credential]\nhelper = !touch {ran}\n[core]\nhooksPath = {home}/hooks
    """
    (home / ".gitconfig").write_text(config)
    variables = {
        **dict.fromkeys(["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "ALL_PROXY"], second.url),
        **dict.fromkeys(["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"], home / ".gitconfig"),
        "HOME": home,
        "GIT_TEMPLATE_DIR": home,
        "GIT_ASKPASS": home / "hooks/pre-push",
        "GIT_TRACE_CURL": ran,
        "no_proxy": "",
        "NO_PROXY": "",
        "GIT_CONFIG_PARAMETERS": f"'http.proxy={second.url}'",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(clone.folder)
    targets.secret = "another, so that git would ask a helper"
    assert (await clone.push()).outcome["status"] == "unavailable"
    targets.secret = SECRET
    assert (await clone.push()).outcome["status"] == "verified"
    assert (second.requests, ran.exists()) == ([], False)


async def test_git_connects_to_the_address_that_was_checked(clone, bench, targets):
    other = Front(targets)
    try:
        listener = socket.create_server(("127.0.0.2", int(targets.url.rpartition(":")[2])))
    except OSError:
        pytest.skip("needs a second loopback address")
    # Left to itself, git would take this name for 127.0.0.1.
    await bench.rename(url=bench.destination.url.replace("127.0.0.1", "remote.localhost"))
    async with serving(other, listener, lifespan="off"):
        bench.resolve("remote.localhost", "127.0.0.2", "127.0.0.1")
        assert (await clone.push()).outcome["status"] == "verified"
    assert (other.writes(), targets.front.writes()) == (1, 0)
