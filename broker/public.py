"""The public names."""

from broker.app import Broker
from broker.config.files import PolicyError
from broker.core.actor import Actor
from broker.core.context import Grant, current_actor, current_grant
from broker.core.outcome import Outcome, Refusal
from broker.extensions.effects.adapter import Adapter, Attempt, Effect, Terms
from broker.extensions.effects.destination import Destination
from broker.extensions.effects.executor import Effects, Receipt
from broker.extensions.effects.mail import Mail, MailAttachment, Mailer
from broker.extensions.effects.permits import NewPermit
from broker.extensions.selection.choosing import select_tool
from broker.extensions.selection.errors import DiscoveryNotRunError, SelectionError, UnknownToolSelectedError
from broker.extensions.selection.match import Execution, Match, Proposal
from broker.extensions.selection.question import Question, RoutingModel
from broker.product.forwarded import is_dispatch
from broker.store.events import Event
from broker.store.vault import Vault
from broker.tools.python import Api, StepFailed
from broker.tools.ranking import Entry, Hit, Ranker
from broker.tools.results import ToolResult
from broker.tools.runner import UnknownTool

__all__ = [
    "Actor",
    "Adapter",
    "Api",
    "Attempt",
    "Broker",
    "Destination",
    "DiscoveryNotRunError",
    "Effect",
    "Effects",
    "Entry",
    "Event",
    "Execution",
    "Grant",
    "Hit",
    "Mail",
    "MailAttachment",
    "Mailer",
    "Match",
    "NewPermit",
    "Outcome",
    "PolicyError",
    "Proposal",
    "Question",
    "Ranker",
    "Receipt",
    "Refusal",
    "RoutingModel",
    "SelectionError",
    "StepFailed",
    "Terms",
    "ToolResult",
    "UnknownTool",
    "UnknownToolSelectedError",
    "Vault",
    "current_actor",
    "current_grant",
    "is_dispatch",
    "select_tool",
]
