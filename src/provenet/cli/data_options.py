"""What `audit` and `robustness` share: the options on how test data meet a model, and how a report names its file."""

from pathlib import Path
from typing import Annotated

from typer import Option

ClassesOption = Annotated[
    str | None, Option(metavar="A,B", help="The class of each output, in order, if the model does not name them.")
]
ThresholdOption = Annotated[
    float | None,
    Option(metavar="T", help="Above this, a lone output means the second class: 0 for a logit, 0.5 for a probability."),
]
PixelsOption = Annotated[
    str | None, Option(metavar="LO:HI", help="The inputs that the bytes 0 and 255 of an image stand for, such as 0:1.")
]


def reported_path(path: Path) -> str:
    """A report is passed on, and an absolute path tells of the machine and its user."""
    return path.name if path.is_absolute() else str(path)
