"""Neural networks with proofs attached.

>>> import provenet as pn
>>> built = pn.build("exp(-x^2)", on={"x": (-2, 2)}, tol=1e-6)
>>> pn.check(built).upper <= 1e-6
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import (
    CheckError,
    DomainError,
    FileFormatError,
    FormulaError,
    LimitError,
    ProvenetError,
    ProvenetWarning,
    ToleranceError,
)
from provenet.core.verdict import Verdict

if TYPE_CHECKING:
    from provenet import analyze, construct, learn, network
    from provenet.analyze.regions import Regions
    from provenet.experiments.reproduction import reproduce
    from provenet.formats.model_files import save
    from provenet.network import Network
    from provenet.report.audit import Audit, audit
    from provenet.workflows.bounds import Bounds, bounds
    from provenet.workflows.build import Built, build
    from provenet.workflows.check import check
    from provenet.workflows.lipschitz import lipschitz
    from provenet.workflows.load import load
    from provenet.workflows.regions import regions
    from provenet.workflows.robustness import Robustness, robustness
    from provenet.workflows.train import Trained, train
    from provenet.workflows.verify import verify
    from provenet.workflows.verify_all import verify_all

__version__ = "0.1.0"

__all__ = [
    "Audit",
    "Bounds",
    "Box",
    "Built",
    "Certificate",
    "CheckError",
    "DomainError",
    "FileFormatError",
    "FormulaError",
    "LimitError",
    "Network",
    "ProvenetError",
    "ProvenetWarning",
    "Regions",
    "Robustness",
    "ToleranceError",
    "Trained",
    "Verdict",
    "analyze",
    "audit",
    "bounds",
    "build",
    "check",
    "construct",
    "learn",
    "lipschitz",
    "load",
    "network",
    "regions",
    "reproduce",
    "robustness",
    "save",
    "train",
    "verify",
    "verify_all",
]

# Loaded on first use, so that the command line starts without NumPy.
_HOMES = {
    "Audit": "report.audit",
    "audit": "report.audit",
    "Bounds": "workflows.bounds",
    "bounds": "workflows.bounds",
    "Robustness": "workflows.robustness",
    "robustness": "workflows.robustness",
    "verify": "workflows.verify",
    "verify_all": "workflows.verify_all",
    "reproduce": "experiments.reproduction",
    "lipschitz": "workflows.lipschitz",
    "Built": "workflows.build",
    "build": "workflows.build",
    "check": "workflows.check",
    "load": "workflows.load",
    "save": "formats.model_files",
    "Network": "network",
    "Regions": "analyze.regions",
    "regions": "workflows.regions",
    "Trained": "workflows.train",
    "train": "workflows.train",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"provenet.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"provenet.{name}")
    raise AttributeError(f"module 'provenet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, "__version__"})
