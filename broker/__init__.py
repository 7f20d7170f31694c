"""The public names."""

from broker.core.actor import Actor
from broker.core.grant import Grant
from broker.core.outcome import Outcome, Refusal
from broker.core.visit import current_actor, current_grant

__all__ = ["Actor", "Grant", "Outcome", "Refusal", "current_actor", "current_grant"]
