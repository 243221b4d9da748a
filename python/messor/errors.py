"""What Messor raises and warns of."""


class MessorError(Exception):
    """The base of every error that Messor raises."""


class InputError(MessorError, ValueError):
    """An argument, setting or file is wrong. Nothing was changed."""


class StoreError(MessorError):
    """Messor's own state could not be read or written."""


class BudgetExceeded(MessorError):
    """A call was refused before it was sent, because a budget could not cover it."""


class LoopDetected(BudgetExceeded):
    """A call was refused because its conversation has repeated itself as often as was allowed."""


class ModelNotAllowed(MessorError):
    """The Messor key that a call was made with may not use the model that it asks for."""


class MessorWarning(UserWarning):
    """Work goes on, but something needs attention."""


def warn(message: str) -> None:
    import warnings

    warnings.warn(f"messor: {message}", MessorWarning, stacklevel=2)
