"""The exceptions. Each keeps all that it has in `args`, so that it pickles."""


class Error(Exception):
    """The base of this package's exceptions. By itself it says that a device, a network or memory is unavailable."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""


class CompileError(Error):
    """The source has mistakes. `file` and `line` are those of the first."""

    def __init__(self, message: str, file: str, line: int) -> None:
        super().__init__(message, file, line)
        self.file, self.line = file, line


class Trap(Error):
    """A microtask has broken a rule or passed a limit, at `file` and `line`. `only=microtask` runs it alone."""

    def __init__(self, message: str, file: str, line: int, microtask: int) -> None:
        super().__init__(message, file, line, microtask)
        self.file, self.line, self.microtask = file, line, microtask


class InputError(Error, ValueError):
    """An input, an option, a module or a checkpoint is refused, or the output does not fit what was asked of it."""


class Timeout(Error, TimeoutError):
    """The `timeout` has run out."""


class Paused(Error):
    """The job has taken the steps of `pause_after`, and is saved in its checkpoint."""
