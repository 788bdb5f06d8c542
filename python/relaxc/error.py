"""What relaxc raises."""


class Error(RuntimeError):
    """A fault in a program, a model or a call. Its text is the diagnostic.

    `code` is the stable name of the kind of fault, such as `"shape-mismatch"`.
    """

    def __init__(self, message: str = "", code: str = "") -> None:
        super().__init__(message)
        self.code = code


class DiagnosticError(Error):
    """A mistake in TVMScript. If Python code that the script called was at fault, its exception is the `__cause__`."""


class ScheduleError(Error):
    """A primitive of `tir.Schedule` cannot be applied."""


class InternalError(Error):
    """A bug in relaxc itself."""


class _ArgumentError(Error, TypeError, ValueError):
    """Also what Python, and TVM, would raise for a bad argument."""


class _LookupError(Error, IndexError, KeyError):
    __str__ = Error.__str__


class _IllFormedError(Error, AssertionError):
    """Also what TVM raises for a failed assertion, and from its `WellFormedInstrument`."""


class _ShapeError(Error, ValueError):
    """Also what TVM raises for a failed cast."""


TVMError = Error


def _invalid_argument(message: str) -> Error:
    return _ArgumentError(f"error[invalid-argument]: {message}", "invalid-argument")


def _misplaced(message: str) -> Error:
    return Error(f"error[misplaced]: {message}", "misplaced")


def _make(message: str, code: str) -> Error:
    """The exception for a diagnostic from the core."""
    if code in ("invalid-argument", "type-mismatch", "dtype-mismatch", "argument-count"):
        return _ArgumentError(message, code)
    if code in ("index-out-of-range", "undefined-name"):
        return _LookupError(message, code)
    kinds = {"internal": InternalError, "invalid-schedule": ScheduleError, "assertion-failed": _IllFormedError}
    return (_ShapeError if code in ("shape-mismatch", "rank-mismatch") else kinds.get(code, Error))(message, code)


def _describe(exception: BaseException) -> tuple[str, str]:
    """What an exception from a script's helper says, and the last place outside relaxc that it passed through."""
    import traceback

    frames = traceback.walk_tb(exception.__traceback__)
    theirs = [(f, line) for f, line in frames if f.f_globals.get("__name__", "").split(".")[0] != __package__]
    place = f"{theirs[-1][0].f_code.co_filename}:{theirs[-1][1]}" if theirs else ""
    if isinstance(exception, Error):
        return str(exception).split("\n", 1)[0].split("]: ", 1)[-1], place
    return f"{type(exception).__name__}: {exception}", place
