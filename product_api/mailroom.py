"""The demo's own SMTP server, which keeps all mail in a Maildir, and the page that shows it."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email import message_from_bytes, policy
from mailbox import Maildir
from pathlib import Path

from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import SMTP
from fastapi import FastAPI, HTTPException, Request, Response

from broker import Mailer
from product_api.pages import redirect, render, visitor

_HOST = "127.0.0.1"


def _listen(remembered: Path) -> socket.socket:
    """On the last start's port if it is free, since pending approvals name the delivery route."""
    try:
        listener = socket.create_server((_HOST, int(remembered.read_text())))
    except (OSError, ValueError):
        listener = socket.create_server((_HOST, 0))
    remembered.write_text(str(listener.getsockname()[1]))
    return listener


@asynccontextmanager
async def mailroom(data: Path) -> AsyncIterator[tuple[Mailer, Maildir]]:
    """Runs on the current event loop. Nothing is relayed."""
    handler, listener = Mailbox(data / "mail"), _listen(data / "smtp-port")
    server = await asyncio.get_running_loop().create_server(lambda: SMTP(handler, hostname="localhost"), sock=listener)
    try:
        yield Mailer(_HOST, listener.getsockname()[1], "tracker@example.com"), Maildir(data / "mail")
    finally:
        server.close()


def show_mailbox(product: FastAPI, mailbox: Maildir, owner_id: int) -> None:
    product.state.links["Mailbox"] = "/mailbox"

    @product.get("/mailbox", include_in_schema=False)
    def mailbox_page(request: Request) -> Response:
        caller = visitor(request)
        if caller is None:
            return redirect(request, "/login")
        if caller.user_id != owner_id:
            raise HTTPException(403, "Only the demo's owner sees its mailbox.")
        newest = sorted(mailbox.keys(), key=lambda key: mailbox.get_message(key).get_date(), reverse=True)[:50]
        mails = [message_from_bytes(mailbox.get_bytes(key), policy=policy.default) for key in newest]
        return render(request, "mailbox.html", mails=mails)
