"""The public names."""

from broker.app import Broker
from broker.config.files import PolicyError
from broker.core.actor import Actor
from broker.core.destination import Destination
from broker.core.grant import Grant
from broker.core.outcome import Outcome, Refusal
from broker.core.visit import current_actor, current_grant
from broker.dispatch.caller import is_dispatch
from broker.effects.adapter import Adapter, Attempt, Effect, Terms
from broker.effects.executor import Effects, Receipt
from broker.effects.mail import Mail, MailAttachment, Mailer
from broker.effects.permits import NewPermit
from broker.ranking import Entry, Hit, Ranker
from broker.selection.choosing import select_tool
from broker.selection.errors import DiscoveryNotRunError, SelectionError, UnknownToolSelectedError
from broker.selection.match import Execution, Match, Proposal
from broker.selection.question import Question, RoutingModel
from broker.store.events import Event
from broker.tools.python import Api, StepFailed
from broker.tools.results import ToolResult
from broker.tools.toolbox import UnknownTool
from broker.vault import Vault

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
