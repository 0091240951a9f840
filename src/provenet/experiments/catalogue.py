"""All experiments by name."""

from difflib import get_close_matches

from provenet.core.errors import ProvenetError
from provenet.experiments import approximation, essay, learning
from provenet.experiments.experiment import Experiment

_PACKAGES = (approximation, learning, essay)
EXPERIMENTS = {each.name: each for package in _PACKAGES for each in package.EXPERIMENTS}


def experiment_named(name: str) -> Experiment:
    key = name.strip().lower().replace("_", "-")
    if key not in EXPERIMENTS:
        near = [each for each in EXPERIMENTS if key in each] or get_close_matches(key, EXPERIMENTS)
        hint = f"did you mean {' or '.join(near[:3])}?" if near else f"choose from {', '.join(EXPERIMENTS)}"
        raise ProvenetError(f"there is no experiment {name!r}; {hint}")
    return EXPERIMENTS[key]


def module_of(experiment: Experiment) -> str:
    package = next(package for package in _PACKAGES if experiment in package.EXPERIMENTS)
    return f"{package.__name__}.{experiment.name.replace('-', '_')}"
