"""What people write in a statement that has another spelling here."""

import re
from collections.abc import Collection

from provenet.formula.tokens import error_at

_IMPLICATION = 'for "if a then b", write "not (a) or b", or give a as `where=`'
_HINTS = {
    r"=<": "write <=",
    r"=>": f"write >= to compare; {_IMPLICATION}",
    r"->|[\u2192\u21d2\u27f9]|\b(?:implies|then)\b": _IMPLICATION,
    r"(?<=\w)'+(?=\()": "a derivative is written diff(f(x), x)",
    r"\b(?:grad|gradient|derivative|jacobian)(?=\()": "a derivative or a gradient is written diff(f(x), x)",
    r"\barg(?:max|min)(?=\()": "compare the outputs, as in f(x)[0] > max(f(x)[1:])",
    r"\b(?:forall|all)(?=[ (])": "a statement is about all points of the ranges, and all entries of a vector",
}


def refuse_other_notation(text: str, names: Collection[str]) -> None:
    """For a text that could not be read. The user's own `names` mean what the user says."""
    for pattern, hint in _HINTS.items():
        for found in re.finditer(pattern, text):
            is_defined = re.search(rf"\b{re.escape(found[0])}\s*(?:\([\w\s,]*\))?\s*=(?!=)", text)
            if found[0] not in names and not is_defined:
                raise error_at(text, found.start(), f"unexpected {found[0]!r}", hint) from None
