"""Tool Broker's public names. Each is imported when it is first used, so that a host loads only what it needs."""

from typing import TYPE_CHECKING

from broker.core.garbage import import_lasting

_MODULES = {
    "Actor": "broker.core.actor",
    "Adapter": "broker.extensions.effects.adapter",
    "Api": "broker.tools.python",
    "Attempt": "broker.extensions.effects.adapter",
    "Broker": "broker.app",
    "Destination": "broker.extensions.effects.destination",
    "DiscoveryNotRunError": "broker.extensions.selection.errors",
    "Effect": "broker.extensions.effects.adapter",
    "Effects": "broker.extensions.effects.executor",
    "Entry": "broker.tools.ranking",
    "Event": "broker.store.events",
    "Execution": "broker.extensions.selection.match",
    "Grant": "broker.core.context",
    "Hit": "broker.tools.ranking",
    "Mail": "broker.extensions.effects.mail",
    "MailAttachment": "broker.extensions.effects.mail",
    "Mailer": "broker.extensions.effects.mail",
    "Match": "broker.extensions.selection.match",
    "NewPermit": "broker.extensions.effects.permits",
    "Outcome": "broker.core.outcome",
    "PolicyError": "broker.config.files",
    "Proposal": "broker.extensions.selection.match",
    "Question": "broker.extensions.selection.question",
    "Ranker": "broker.tools.ranking",
    "Receipt": "broker.extensions.effects.executor",
    "Refusal": "broker.core.outcome",
    "RoutingModel": "broker.extensions.selection.question",
    "SelectionError": "broker.extensions.selection.errors",
    "StepFailed": "broker.tools.python",
    "Terms": "broker.extensions.effects.adapter",
    "ToolResult": "broker.tools.results",
    "UnknownTool": "broker.tools.registry",
    "UnknownToolSelectedError": "broker.extensions.selection.errors",
    "Vault": "broker.store.vault",
    "current_actor": "broker.core.context",
    "current_grant": "broker.core.context",
    "is_dispatch": "broker.product.forwarded",
    "select_tool": "broker.extensions.selection.choosing",
}

if TYPE_CHECKING:
    from broker.app import Broker as Broker
    from broker.config.files import PolicyError as PolicyError
    from broker.core.actor import Actor as Actor
    from broker.core.context import Grant as Grant
    from broker.core.context import current_actor as current_actor
    from broker.core.context import current_grant as current_grant
    from broker.core.outcome import Outcome as Outcome
    from broker.core.outcome import Refusal as Refusal
    from broker.extensions.effects.adapter import Adapter as Adapter
    from broker.extensions.effects.adapter import Attempt as Attempt
    from broker.extensions.effects.adapter import Effect as Effect
    from broker.extensions.effects.adapter import Terms as Terms
    from broker.extensions.effects.destination import Destination as Destination
    from broker.extensions.effects.executor import Effects as Effects
    from broker.extensions.effects.executor import Receipt as Receipt
    from broker.extensions.effects.mail import Mail as Mail
    from broker.extensions.effects.mail import MailAttachment as MailAttachment
    from broker.extensions.effects.mail import Mailer as Mailer
    from broker.extensions.effects.permits import NewPermit as NewPermit
    from broker.extensions.selection.choosing import select_tool as select_tool
    from broker.extensions.selection.errors import DiscoveryNotRunError as DiscoveryNotRunError
    from broker.extensions.selection.errors import SelectionError as SelectionError
    from broker.extensions.selection.errors import UnknownToolSelectedError as UnknownToolSelectedError
    from broker.extensions.selection.match import Execution as Execution
    from broker.extensions.selection.match import Match as Match
    from broker.extensions.selection.match import Proposal as Proposal
    from broker.extensions.selection.question import Question as Question
    from broker.extensions.selection.question import RoutingModel as RoutingModel
    from broker.product.forwarded import is_dispatch as is_dispatch
    from broker.store.events import Event as Event
    from broker.store.vault import Vault as Vault
    from broker.tools.python import Api as Api
    from broker.tools.python import StepFailed as StepFailed
    from broker.tools.ranking import Entry as Entry
    from broker.tools.ranking import Hit as Hit
    from broker.tools.ranking import Ranker as Ranker
    from broker.tools.registry import UnknownTool as UnknownTool
    from broker.tools.results import ToolResult as ToolResult
else:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'broker' has no attribute {name!r}")
        return getattr(import_lasting(_MODULES[name]), name)
