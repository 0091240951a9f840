"""What an experiment is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from provenet.core.progress import Progress, silent

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Experiment:
    """An entry of the catalogue. Its module has its name, with underscores, and is loaded only to run it."""

    name: str
    source: str
    title: str
    needs_mnist: bool = False
    needs_torch: bool = False

    @property
    def files(self) -> list[str]:
        """The names of all that it writes."""
        return [self.name + ending for ending in (".png", ".csv", *(".onnx", "-audit.html") * self.needs_mnist)]


class Digits(NamedTuple):
    """MNIST as it is stored: images of 28 by 28 bytes, and their labels."""

    train_images: "NDArray[Any]"
    train_labels: "NDArray[Any]"
    test_images: "NDArray[Any]"
    test_labels: "NDArray[Any]"


@dataclass(frozen=True)
class Setting:
    """With `quick`, sizes and numbers of seeds are smaller. Every random choice derives from `seed`."""

    quick: bool = False
    seed: int = 0
    mnist: Digits | None = None
    progress: Progress = silent

    def seeds(self, full: int, quick: int) -> range:
        """Seeds to judge a random claim over. Runs with different `seed` share none."""
        count = quick if self.quick else full
        return range(self.seed * count, (self.seed + 1) * count)


@dataclass(frozen=True)
class Claim:
    """A statement that the run can refute, beside what the text prints and what was obtained.

    One that does not hold is a finding, unless it is `guaranteed`: a theorem, a certificate or an exact calculation
    says that it must hold, so a failure is a fault in provenet.
    """

    claim: str
    holds: bool
    printed: str
    obtained: str
    guaranteed: bool = False

    @property
    def is_fault(self) -> bool:
        return self.guaranteed and not self.holds

    @property
    def verdict(self) -> str:
        return "FAILS" if self.is_fault else "holds" if self.holds else "does not hold"


@dataclass(frozen=True)
class Findings:
    """`rows` become the CSV file, with a column for each key. `files` are further ones, by the ends of their names."""

    figure: "Figure"
    rows: Sequence[Mapping[str, Any]]
    claims: Sequence[Claim]
    files: Mapping[str, bytes] = field(default_factory=dict)
