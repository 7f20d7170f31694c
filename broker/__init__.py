"""The public names."""

from broker.app import Broker
from broker.config.files import PolicyError
from broker.core.actor import Actor
from broker.core.grant import Grant
from broker.core.outcome import Outcome, Refusal
from broker.core.visit import current_actor, current_grant
from broker.dispatch.caller import is_dispatch
from broker.effects.mail import Mail, MailAttachment, Mailer
from broker.ranking import Entry, Hit, Ranker
from broker.selection.choosing import select_tool
from broker.selection.errors import DiscoveryNotRunError, SelectionError, UnknownToolSelectedError
from broker.selection.match import Execution, Match, Proposal
from broker.selection.question import Question, RoutingModel
from broker.store.events import Event
from broker.tools.python import Api, StepFailed
from broker.tools.results import ToolResult
from broker.tools.toolbox import UnknownTool

__all__ = [
    "Actor",
    "Api",
    "Broker",
    "DiscoveryNotRunError",
    "Entry",
    "Event",
    "Execution",
    "Grant",
    "Hit",
    "Mail",
    "MailAttachment",
    "Mailer",
    "Match",
    "Outcome",
    "PolicyError",
    "Proposal",
    "Question",
    "Ranker",
    "Refusal",
    "RoutingModel",
    "SelectionError",
    "StepFailed",
    "ToolResult",
    "UnknownTool",
    "UnknownToolSelectedError",
    "current_actor",
    "current_grant",
    "is_dispatch",
    "select_tool",
]
