from .generalisation.bound import GeneralisationBound as GeneralisationBound
from .generalisation.bound import best_bound as best_bound
from .generalisation.concentration import tail_bound as tail_bound
from .generalisation.covering import covering_bound as covering_bound
from .generalisation.estimator import minimum_complexity_estimator as minimum_complexity_estimator
from .generalisation.finite import finite_class_bound as finite_class_bound
from .generalisation.holdout import held_out as held_out
from .generalisation.labellings import count_labellings as count_labellings
from .generalisation.lipschitz_class import lipschitz_class_bound as lipschitz_class_bound
from .generalisation.shattering import shatters as shatters
from .generalisation.shattering import sine_frequency as sine_frequency
from .generalisation.split import error_split as error_split
from .generalisation.tradeoff import trade_off as trade_off
from .generalisation.vc import vc_bound as vc_bound
from .generalisation.vc import vc_dimension as vc_dimension
from .generalisation.vc import vc_lower_bound as vc_lower_bound
from .robustness.adversarial import adversarial_example as adversarial_example

__all__ = [
    "GeneralisationBound",
    "adversarial_example",
    "best_bound",
    "count_labellings",
    "covering_bound",
    "error_split",
    "finite_class_bound",
    "held_out",
    "lipschitz_class_bound",
    "minimum_complexity_estimator",
    "shatters",
    "sine_frequency",
    "tail_bound",
    "trade_off",
    "vc_bound",
    "vc_dimension",
    "vc_lower_bound",
]
