"""The refusal after which another method is worth a try."""

from provenet.core.errors import ProvenetError


class CannotCompile(ProvenetError):
    """A sound request that the compiler has no construction for, and that a fit may meet."""
