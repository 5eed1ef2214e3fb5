"""What keywheel raises. Each is also the built-in exception that fits, where one does."""


class Error(Exception):
    """The base of all of them."""


class InvalidError(Error, ValueError):
    """A ring, key or command is malformed or contradicts itself."""


class LimitError(Error, ValueError):
    """The input is past one of keywheel's limits."""


class NotFoundError(Error, FileNotFoundError):
    """There is no ring at the location."""


class ConflictError(Error):
    """Someone else changed it first."""


class StorageError(Error, OSError):
    """The operating system refused a read or a write."""


class UnavailableError(Error, ConnectionError):
    """A server could not be reached, or did not answer in time."""


class DeniedError(Error, PermissionError):
    """A server refused the credentials, or its certificate could not be verified."""


class OutcomeUnknownError(Error):
    """The reply to a write was lost. Not a ConnectionError, so that it is not retried as one."""


class ServerError(Error):
    """A server answered with an error."""


# In the order of keywheel::ErrorCode, which starts at 1.
_BY_CODE = (
    InvalidError,
    LimitError,
    NotFoundError,
    ConflictError,
    StorageError,
    UnavailableError,
    DeniedError,
    OutcomeUnknownError,
    ServerError,
)


def _from_native(code: int, message: bytes) -> Error:
    return _BY_CODE[code - 1](message.decode(errors="backslashreplace"))
