"""The errors with which selection ends when it calls no tool."""

from collections.abc import Iterable

from broker.core.outcome import Abort, refused, unavailable


class SelectionError(Abort):
    """Nothing was found or chosen. Its `outcome` says why."""


class DiscoveryNotRunError(SelectionError):
    """There is no list of tools to choose from yet."""

    def __init__(self) -> None:
        super().__init__(unavailable("discovery_not_run", "No list of tools has been discovered to choose from."))


class UnknownToolSelectedError(SelectionError):
    """The model named a tool that it was not offered. The model wrote `name`, so the message does not quote it."""

    def __init__(self, name: str, offered: Iterable[str]) -> None:
        self.name = name
        self.offered = tuple(offered)
        detail = f"The model chose a tool that is not among the {len(self.offered)} it was offered. Nothing was called."
        super().__init__(refused("unknown_tool_selected", detail, 422))


class NoMatch(SelectionError):
    def __init__(self) -> None:
        super().__init__(refused("no_match", "No tool that you may call fits this request. Nothing was called.", 422))


class NeedsInput(SelectionError):
    def __init__(self, detail: str) -> None:
        super().__init__(refused("needs_input", f"{detail} Nothing was called.", 422))


class ProposalInvalid(SelectionError):
    def __init__(self, tool: str, fault: str) -> None:
        detail = f"The model's arguments do not fit {tool}: {fault} Nothing was called."
        super().__init__(refused("proposal_invalid", detail, 422))


class ModelFailed(SelectionError):
    """The broker words `cause` itself, since a provider's message can quote the prompt or the key."""

    def __init__(self, cause: str) -> None:
        super().__init__(unavailable("model_failed", f"The model {cause}. Nothing was called.", 502))
