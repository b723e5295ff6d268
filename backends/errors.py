"""Every error the product raises on purpose. Each message is one line that names the cause."""

from importlib.util import find_spec


class OrchestratorError(Exception):
    """Root of the errors below."""

    status: int | None = None  # where a server refused a call: its HTTP status, and its error's code and param
    code: str | None = None
    param: str | None = None


class ConfigError(OrchestratorError, ValueError):
    """The set-up is wrong (an option, a pairing, a key, a model name), so every question would fail."""


class InputError(OrchestratorError, ValueError):
    """One question or file is unusable."""


class ContextError(InputError):
    """A text is longer than the model can read."""


class BackendError(OrchestratorError, RuntimeError):
    """One call failed for good, after any retries. Other calls may still succeed."""


class StorageError(OrchestratorError):
    """The store or the run's folder cannot be used, as when the disk is full. The run stops, and can be resumed."""


class RejectedError(ConfigError):
    """A server refused one request as invalid. The fault may be the set-up's, or only this question's."""


class NoLogprobsError(ConfigError):
    """A call has shown that a model gives no sound log-probs for such a request."""


class FilteredError(BackendError):
    """A provider's content filter refused a prompt, or stopped a reply."""


class MissingExtraError(ConfigError, ImportError):
    """An optional dependency is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise with the install command unless all `modules` exist. Imports none of them."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(
                f'{module} is not installed; in your copy of the project run: pip install ".[{extra}]"'
            )


def one_line(error: BaseException) -> str:
    """A library's error, fit to quote in one of ours."""
    return " ".join(str(error).split()) or type(error).__name__
