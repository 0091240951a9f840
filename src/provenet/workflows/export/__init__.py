"""From a network, or from what `build` takes, to C source, a breakpoint table or a mixed-integer program."""

__all__: list[str] = []
