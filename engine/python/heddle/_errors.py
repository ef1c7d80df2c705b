"""The exceptions. Each survives pickling, since its fields have defaults and are kept in its dictionary."""


class Error(Exception):
    """What all of Heddle's exceptions derive from."""


class CompileError(Error):
    """An input or an option was refused, or a tool is missing or has failed.

    `kind` is `invalid`, `unsupported`, `limit`, `link`, `options`, `io`, `tool` or `internal`.
    """

    def __init__(
        self,
        message: str,
        kind: str = "options",
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
        function: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind, self.file, self.line, self.column, self.function = kind, file, line, column, function


class LaunchError(Error):
    """A kernel did not run to its end. `printed` is what it had printed by then.

    `kind` is `invalid`, `unsupported`, `launch`, `fault`, `trap`, `deadlock`, `limit` or `driver`.
    """

    def __init__(self, message: str, kind: str = "launch", printed: str = "") -> None:
        super().__init__(message)
        self.kind, self.printed = kind, printed
