"""Times each command on the reference product, from the start of its process to its end."""

from benchmarks.wide.history import SUBJECT_WITH_UNKNOWN
from benchmarks.wide.reference import APPROVAL_ID
from benchmarks.wide.requests import ISSUES, tool
from benchmarks.wide.rows import Rows, send
from benchmarks.wide.site import Site

_APP = "product_api.main:app"


async def engineer(site: Site, rows: Rows) -> None:
    server, people = await site.tracker(), await site.people()
    remote = f"--url {server.url}/v1/mcp --token {people[0].token}"
    # Each command has its arguments, and words that it must print.
    commands = {
        "--help": ("", "Usage"),
        "call": (f'get_issue {{"org":"acme","number":1}} {remote}', "Export drops"),
        "filter-tools": (f"issue {remote}", "get_issue|create_issue"),
        "check": (_APP, ISSUES.replace("acme", "{org}")),
        "tools": (_APP, "get_issue"),
        "explain": (f"GET {ISSUES} {_APP} --abilities read,issues", "routes.yaml"),
        "init": (f"{_APP} --policies {site.folder}/drafted", "routes.yaml"),
        "schemas": (f"{site.folder}/schemas", ""),
        "serve": (f"{_APP} --port 0", "MCP is at"),
    }
    for name, (arguments, wanted) in commands.items():
        if rows.is_chosen(f"`{name}`"):
            await rows.command(f"`{name}`", f"{name} {arguments}", wanted)


async def operator(site: Site, rows: Rows) -> None:
    async def run(name: str, arguments: str = "", wanted: str = "", given: str = "", *, needed: bool = False) -> str:
        """A command that is `needed` by later ones runs even if its row is not chosen."""
        if not needed and not rows.is_chosen(f"`{name}`"):
            return ""
        return await rows.command(
            f"`{name}`", f"{name} {arguments} --policies {site.folder}/policies", wanted, given=given
        )

    server, people = await site.tracker(), await site.people()
    await run("audit", "--newest --limit 100", "accepted")
    await run("audit --subject", "9 --limit 100", "accepted")
    await run("audit --operation", "op_none")
    await run("connections", wanted="Bench")
    await run("credentials list")
    await run("migrate")
    await run("upstreams", wanted="tool_7")

    asks = [tool(p.token, "call_api", method="DELETE", path=f"{ISSUES}/1") for p in people[:2]]
    _, [first, second] = await send(server, asks, APPROVAL_ID)
    await run("approvals list", wanted=first)
    await run("approvals show", first, "Export drops")
    await run("approvals approve", first, "approved")
    await run("approvals deny", second, "denied")

    unknown = await run("operations list", f"--subject {SUBJECT_WITH_UNKNOWN}", r"op_\w{32}", needed=True)
    await run("operations show", unknown, "unknown")
    await run("operations reconcile")
    await run("operations rule", f"{unknown} --happened", unknown)

    suspension = await run("suspensions add", "--subject 999", r"\w+_\w{32}", needed=True)
    await run("suspensions list", wanted=suspension)
    await run("suspensions lift", suspension)

    # Nothing is sent there.
    address = f"{server.url}/app.git"
    await run("secrets set", f"git-token --for destination:code={address}", given="a made-up secret\n", needed=True)
    await run("secrets list", wanted="git-token")
    await run("secrets rotate", "git-token", given="another made-up secret\n")
    await run("destinations set", f"code --kind git --url {address} --secret git-token --touches fix/*", needed=True)
    await run("destinations list", wanted="code")
    permit = await run("permits grant", "code --subject 9 --touches fix/* --count 5", r"\w+_\w{32}", needed=True)
    await run("permits list", wanted=permit)
    await run("permits withdraw", permit)

    # This ends every token, so no group that needs one may follow.
    await run("restored", "--yes", "token")


GROUPS = {"engineer": engineer, "operator": operator}
