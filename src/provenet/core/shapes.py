"""The shapes that a built network can be required to have along an input."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from provenet.core.errors import ProvenetError
from provenet.core.text import listed

# Texts such as "x=increasing,concave", or words by input. "y:x=convex" is for the output y alone, and a lone input
# needs no name.
ShapeSource: TypeAlias = str | Iterable[str] | Mapping[str, str]

_WORDS = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


class Shape(NamedTuple):
    """`sign` times the derivative of this `order` of one output by one input is nowhere negative."""

    output: int
    input: int
    order: int
    sign: int

    @property
    def word(self) -> str:
        return next(word for word, meaning in _WORDS.items() if meaning == (self.order, self.sign))


def read_shapes(given: ShapeSource | None, inputs: Sequence[str], outputs: Sequence[str]) -> tuple[Shape, ...]:
    """
    >>> read_shapes("y=increasing, concave", ["x", "y"], ["f"])
    (Shape(output=0, input=1, order=1, sign=1), Shape(output=0, input=1, order=2, sign=-1))
    """
    if isinstance(given, Mapping):
        given = [f"{name}={words}" for name, words in given.items()]
    texts = () if given is None else given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    shapes = sorted({shape for text in texts for shape in _shapes(str(text), inputs, outputs)})
    for shape in shapes:
        if (opposite := shape._replace(sign=-shape.sign)) in shapes:
            raise ProvenetError(f"the shape in {inputs[shape.input]} is both {opposite.word} and {shape.word}")
    return tuple(shapes)


def _shapes(text: str, inputs: Sequence[str], outputs: Sequence[str]) -> list[Shape]:
    subject, _, words = (part.strip() for part in text.rpartition("="))
    subject = subject or (inputs[0] if len(inputs) == 1 else "")
    output, _, along = ("", "", subject) if subject in inputs else (part.strip() for part in subject.partition(":"))
    if along not in inputs or (output and output not in outputs):
        raise ProvenetError(
            f"a shape is INPUT=WORDS, or OUTPUT:INPUT=WORDS for one output, not {text!r}; the inputs are "
            f"{listed(inputs)} and the outputs {listed(outputs)}"
        )
    chosen = words.lower().replace(",", " ").split()
    if not chosen or not set(chosen) <= _WORDS.keys():
        raise ProvenetError(f"the shape is increasing or decreasing, convex or concave, or one of each; not {words!r}")
    places = [outputs.index(output)] if output else range(len(outputs))
    return [Shape(place, inputs.index(along), *_WORDS[word]) for place in places for word in chosen]
