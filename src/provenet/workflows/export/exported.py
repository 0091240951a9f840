"""What `export` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provenet.core.certificate import Certificate, certificate_to_json
from provenet.core.tolerance import OutputError, relative_error

if TYPE_CHECKING:
    from provenet.workflows.build.built import Built


@dataclass(frozen=True, kw_only=True)
class Exported:
    """The `files` that were written, and the `error` of what they compute. `lines` says it all in words.

    For C and for a breakpoint table it is an `ExportedCode`.
    """

    files: tuple[Path, ...]
    error: Certificate
    lines: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def to_json(self) -> dict[str, Any]:
        return {"error": certificate_to_json(self.error), "files": [str(path) for path in self.files]}


@dataclass(frozen=True, kw_only=True)
class ExportedCode(Exported):
    """C source or a breakpoint table. `outputs` and `between` are as those of `Built`, but about the code.

    `name` is that of the C function, and `form` says in words how it computes. `data_bytes` counts its constants, and
    `stack_bytes` the arrays that one point needs. In fixed point, the integer q stands for q / 2^bits, with the
    `input_bits` and `output_bits`. `built` is the network that `build_c` made on the way.
    """

    outputs: tuple[OutputError, ...]
    between: Certificate | None
    name: str
    form: str
    precision: str
    data_bytes: int
    stack_bytes: int
    input_bits: tuple[int, ...] = ()
    output_bits: tuple[int, ...] = ()
    built: "Built | None" = field(default=None, repr=False)

    @property
    def relative(self) -> float | None:
        """A bound on |code - f| / |f| at all outputs. There is none where an output's bound has an absolute part."""
        return relative_error(self.outputs)

    def to_json(self) -> dict[str, Any]:
        basis, plain = self.error.basis, ("name", "form", "precision", "data_bytes", "stack_bytes")
        json = super().to_json() | {name: getattr(self, name) for name in plain}
        json["outputs"] = [output._asdict() | {"basis": basis} for output in self.outputs]
        if self.relative:
            json["relative"] = {"upper": self.relative, "basis": basis}
        if self.between:
            json["between"] = certificate_to_json(self.between)
        if self.input_bits:
            json["bits"] = {"inputs": list(self.input_bits), "outputs": list(self.output_bits)}
        if self.built:
            counts = ("depth", "width", "size", "inputs", "outputs")
            json |= {
                "network": {name: getattr(self.built.network, name) for name in counts},
                "method": self.built.method,
            }
        return json
