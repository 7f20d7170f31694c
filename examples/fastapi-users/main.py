"""The broker on the notes app."""

from hashlib import sha256

import product

from broker import Actor, Broker


async def authenticate(request):
    """Tries the backends as fastapi-users does, and in its order, so that both see the same caller."""
    async with product.sessions() as session:
        strategies = {product.bearer: product.stored_tokens(session), product.cookie: product.signed_cookies()}
        for backend in product.users.authenticator.backends:
            token = await backend.transport.scheme(request)
            user = await strategies[backend].read_token(token, product.user_manager(session))
            if user:
                delegated, connection = backend is product.bearer, sha256(token.encode()).hexdigest()
                return user.is_active and Actor(
                    subject=user.id, delegated=delegated, abilities="*", connection=connection
                )
    return None


app = Broker(product.app, authenticate=authenticate)
