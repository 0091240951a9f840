"""The errors that provenet raises on purpose. Each message names the cause and, where there is one, the cure."""


class ProvenetError(ValueError):
    """Input that provenet cannot work with. The command line prints the message and exits with status 2."""


class FormulaError(ProvenetError):
    """A formula that cannot be read."""


class DomainError(ProvenetError):
    """A formula that has a pole, or is not real, somewhere in its box."""


class ToleranceError(ProvenetError):
    """A tolerance under the rounding floor. `attainable` is one that works, if any was found."""

    def __init__(self, message: str, attainable: float | None = None) -> None:
        super().__init__(message)
        self.attainable = attainable


class LimitError(ProvenetError):
    """A request past one of the limits in `provenet.core.limits`."""


class FileFormatError(ProvenetError):
    """A file that cannot be read or written."""


class CheckError(ProvenetError):
    """A stated certificate that does not follow from its network. The command line exits with status 1."""


class ProvenetWarning(UserWarning):
    """Something was set aside or changed on the way, and the result is still usable."""


class Terminated(KeyboardInterrupt):
    """The command line was asked to end by SIGTERM or SIGHUP. Work is saved as after Ctrl-C."""
