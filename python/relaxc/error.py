"""What relaxc raises."""


class Error(RuntimeError):
    """A fault in a program, a model or a call. Its text is the diagnostic.

    `code` is the stable name of the kind of fault, such as `"shape-mismatch"`.
    """

    def __init__(self, message: str = "", code: str = "") -> None:
        super().__init__(message)
        self.code = code


class InternalError(Error):
    """A bug in relaxc itself."""


def _invalid_argument(message: str) -> Error:
    return Error(f"error[invalid-argument]: {message}", "invalid-argument")
