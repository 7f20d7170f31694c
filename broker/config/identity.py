"""The settings that say how a caller is recognized."""

from functools import cached_property

from broker.core.model import Duration, Model


class Credentials(Model):
    """Where, beside the Authorization header, the product takes a token."""

    headers: tuple[str, ...] = ()
    cookies: tuple[str, ...] = ()
    query: tuple[str, ...] = ()

    @cached_property
    def header_names(self) -> tuple[bytes, ...]:
        """As ASGI spells them."""
        return tuple(name.lower().encode() for name in self.headers)


class Identity(Model):
    credentials: Credentials = Credentials()


class UserTokenSettings(Model):
    enabled: bool = False
    expires: Duration = 30 * 86400
    """The life of a token that is minted without one."""
    max_expires: Duration = 365 * 86400
