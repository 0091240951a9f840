"""The arguments and options that several commands share. Those for running many jobs are in `jobs`."""

from pathlib import Path
from typing import Annotated

from provenet.cli.signatures import Argument, Option
from provenet.core.errors import ProvenetError

ModelArgument = Annotated[Path, Argument(help="The network: a .onnx, .safetensors or .npz file.")]

ArithmeticOption = Annotated[
    str,
    Option(metavar="KIND", help="model: results also hold in the model's own precision. exact: without rounding."),
]

# How a table is read.
InputsOption = Annotated[list[str] | None, Option(metavar="A,B", help="The input columns, if not all the others.")]
DecimalOption = Annotated[
    str | None,
    Option("--decimal", metavar="MARK", help="The decimal mark, '.' or ',', where the table leaves it open."),
]
HeaderOption = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether the table's first row names its columns, where that is open."),
]

# How test data meet a model.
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

# Which of a model's outputs count.
OutputsOption = Annotated[
    list[str] | None,
    Option(
        "--outputs",
        metavar="A,B",
        help="The tensors to keep, by name or by position from 0; or 'logits', the values before a final Softmax.",
    ),
]


def read_outputs(given: list[str] | None) -> list[str | int] | None:
    """`--outputs` as `outputs=` takes it. Exporters also give tensors numbers for names; quotes mark such a name.

    >>> read_outputs(["scores, 1", "'12'"])
    ['scores', 1, '12']
    """
    words = [word.strip() for text in given or () for word in text.split(",")]
    return [int(word) if word.isdecimal() else word.strip("'\"") for word in words] or None


def read_named_models(given: list[str], flag: str) -> dict[str, Path]:
    """The values NAME=FILE of the option `flag`."""
    models = {}
    for option in given:
        name, _, file = option.partition("=")
        if not name or not file:
            raise ProvenetError(f"{flag} takes a name and a file, as in {flag} f=model.onnx, not {option!r}")
        if name in models:
            raise ProvenetError(f"{flag} names {name} twice")
        models[name] = Path(file)
    return models
