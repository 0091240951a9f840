from . import analyze as analyze
from . import construct as construct
from . import learn as learn
from . import network as network
from .analyze.regions import Regions as Regions
from .core.box import Box as Box
from .core.certificate import Certificate as Certificate
from .core.errors import CheckError as CheckError
from .core.errors import DomainError as DomainError
from .core.errors import FileFormatError as FileFormatError
from .core.errors import FormulaError as FormulaError
from .core.errors import LimitError as LimitError
from .core.errors import ProvenetError as ProvenetError
from .core.errors import ProvenetWarning as ProvenetWarning
from .core.errors import ToleranceError as ToleranceError
from .core.property import Property as Property
from .core.verdict import Verdict as Verdict
from .experiments.reproduction import reproduce as reproduce
from .network import Network as Network
from .network.graph_model import GraphModel as GraphModel
from .workflows.audit.entry import Audit as Audit
from .workflows.audit.entry import audit as audit
from .workflows.bounds import Bounds as Bounds
from .workflows.bounds import bounds as bounds
from .workflows.build.sources import Built as Built
from .workflows.build.sources import build as build
from .workflows.check.distance import check as check
from .workflows.check.load import load as load
from .workflows.check.save import save as save
from .workflows.export.entry import export as export
from .workflows.export.exported import Exported as Exported
from .workflows.export.exported import ExportedCode as ExportedCode
from .workflows.export.from_source import build_c as build_c
from .workflows.export.milp import ExportedProgram as ExportedProgram
from .workflows.export.milp import pyomo_block as pyomo_block
from .workflows.lipschitz import lipschitz as lipschitz
from .workflows.prove.answer import Answer as Answer
from .workflows.prove.entry import prove as prove
from .workflows.regions import regions as regions
from .workflows.robustness.study import Robustness as Robustness
from .workflows.robustness.study import robustness as robustness
from .workflows.train.entry import Trained as Trained
from .workflows.train.entry import train as train
from .workflows.verify.many import verify_all as verify_all
from .workflows.verify.one import verify as verify

__version__: str

__all__ = [
    "Answer",
    "Audit",
    "Bounds",
    "Box",
    "Built",
    "Certificate",
    "CheckError",
    "DomainError",
    "Exported",
    "ExportedCode",
    "ExportedProgram",
    "FileFormatError",
    "FormulaError",
    "GraphModel",
    "LimitError",
    "Network",
    "Property",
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
    "build_c",
    "check",
    "construct",
    "export",
    "learn",
    "lipschitz",
    "load",
    "network",
    "prove",
    "pyomo_block",
    "regions",
    "reproduce",
    "robustness",
    "save",
    "train",
    "verify",
    "verify_all",
]
