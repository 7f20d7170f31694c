"""Lets an operator make an account with `python -m product_api EMAIL NAME`, since there is no open sign-up."""

from typing import Annotated, cast

import typer
from fastapi import FastAPI
from pydantic import ValidationError
from sqlalchemy.exc import IntegrityError

from product_api.accounts import add_user
from product_api.database import open_session
from product_api.fields import Email, InputModel, Line, Password


class NewUser(InputModel):
    email: Email
    display_name: Line
    password: Password


def main(
    email: str,
    display_name: str,
    password: Annotated[str, typer.Option(prompt=True, hide_input=True, confirmation_prompt=True, hidden=True)],
) -> None:
    """Make an account in the database that the PRODUCT_* variables name. Asks for its password."""
    try:
        new = NewUser(email=email, display_name=display_name, password=password)
    except ValidationError as error:
        faults = [f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()]
        raise typer.BadParameter("; ".join(faults)) from None
    # Importing the app opens the database, which `--help` should not do.
    from product_api.main import app

    try:
        with open_session(cast(FastAPI, app.product).state.engine) as db, db.begin():
            add_user(db, new.email, new.display_name, new.password)
    except IntegrityError:
        raise typer.BadParameter(f"{new.email} has an account already.") from None
    typer.echo(f"{new.email} can now sign in.")


if __name__ == "__main__":
    typer.run(main)
