"""Defines the errors that a call to the database can raise."""


class StoreDown(Exception):
    """The database could not be reached, failed or took too long. The fault may pass.

    A write whose work had ended may or may not have been committed. One whose work had not ended never will be.
    """


class StoreRejected(StoreDown):
    """The database refuses this data, and would refuse it again. Nothing was committed."""


def too_slow() -> TimeoutError:
    return TimeoutError("the database did not answer in time; look for a lock that is held, or a slow disk")
