"""What `export` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from provenet.core.certificate import Certificate, certificate_to_json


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
