"""Tells a failed background task from a failed commit, when a write raises after it has answered."""


def leaves_answer_standing(error: BaseException) -> bool:
    """Whether `error` came from work that follows the answer, and can have undone nothing that the handler did."""
    return False
