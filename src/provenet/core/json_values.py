"""Results as the values that JSON has."""

import math
from typing import Any

from provenet.core.certificate import Certificate, certificate_to_json


def json_values(value: Any) -> Any:
    """With certificates as dictionaries, arrays as lists, and None for a number that is not finite.

    >>> json_values({"ends": (1.5, math.inf)})
    {'ends': [1.5, None]}
    """
    if isinstance(value, Certificate):
        value = certificate_to_json(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_values(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
