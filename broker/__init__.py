"""The public names."""

from broker.app import Broker
from broker.config.files import PolicyError
from broker.core.actor import Actor
from broker.core.grant import Grant
from broker.core.outcome import Outcome, Refusal
from broker.core.visit import current_actor, current_grant
from broker.dispatch.caller import is_dispatch
from broker.effects.mail import Mail, MailAttachment, Mailer
from broker.store.events import Event
from broker.tools.python import Api, StepFailed
from broker.tools.results import ToolResult
from broker.tools.toolbox import UnknownTool

__all__ = [
    "Actor",
    "Api",
    "Broker",
    "Event",
    "Grant",
    "Mail",
    "MailAttachment",
    "Mailer",
    "Outcome",
    "PolicyError",
    "Refusal",
    "StepFailed",
    "ToolResult",
    "UnknownTool",
    "current_actor",
    "current_grant",
    "is_dispatch",
]
