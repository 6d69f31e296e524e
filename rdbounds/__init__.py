"""How well can the best regression tree do on an additive model with n samples?

Only the names exported here are public.
"""

from rdbounds import report as _report  # noqa: F401  (gives the results their looks)
from rdbounds._core.errors import SolverError
from rdbounds.certificates.verify import verify
from rdbounds.features import Component, Levels
from rdbounds.fitting.fit import fit
from rdbounds.models import (
    AdditiveModel,
    BooleanModel,
    LinearModel,
    SlopeModel,
    benchmark_model,
    load_model,
    profiles,
    save_model,
)
from rdbounds.models.interacting import Interaction, InteractionModel
from rdbounds.oracle.analysis import analyze
from rdbounds.oracle.bracket import bracket, leaf_budget
from rdbounds.oracle.depth_budget import depth_budget
from rdbounds.oracle.sample_size import sample_size
from rdbounds.plotting import (
    plot_allocation,
    plot_fit,
    plot_profiles,
    plot_rate,
    plot_risk,
    plot_tree,
)
from rdbounds.published.bounds import rate, rate_distortion_bound, slope_bound
from rdbounds.published.tradeoff import minimize_tradeoff
from rdbounds.risk.tree_risk import tree_risk
from rdbounds.scoring.score import score
from rdbounds.simulation.simulate import simulate
from rdbounds.smooth.cell_geometry import cell_geometry
from rdbounds.smooth.convergence import convergence
from rdbounds.smooth.design import design
from rdbounds.smooth.forest import forest_geometry
from rdbounds.smooth.prior import SpikeTreePrior
from rdbounds.smooth.tree_count import log_tree_count
from rdbounds.trees.tree import Tree
from rdbounds.version import __version__

__all__ = [
    "AdditiveModel",
    "BooleanModel",
    "Component",
    "Interaction",
    "InteractionModel",
    "Levels",
    "LinearModel",
    "SlopeModel",
    "SolverError",
    "SpikeTreePrior",
    "Tree",
    "__version__",
    "analyze",
    "benchmark_model",
    "bracket",
    "cell_geometry",
    "convergence",
    "depth_budget",
    "design",
    "fit",
    "forest_geometry",
    "leaf_budget",
    "load_model",
    "log_tree_count",
    "minimize_tradeoff",
    "plot_allocation",
    "plot_fit",
    "plot_profiles",
    "plot_rate",
    "plot_risk",
    "plot_tree",
    "profiles",
    "rate",
    "rate_distortion_bound",
    "sample_size",
    "save_model",
    "score",
    "simulate",
    "slope_bound",
    "tree_risk",
    "verify",
]


#: These are public too. They need scikit-learn, so they are imported late and are not in `__all__`.
_ESTIMATORS = {
    "DistilledTreeClassifier": "distilling.estimators",
    "DistilledTreeRegressor": "distilling.estimators",
    "SpikeTreeRegressor": "smooth.spike_tree",
}


def __getattr__(name: str) -> type:
    from importlib import import_module

    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'rdbounds' has no attribute {name!r}")
    estimator: type = getattr(import_module(f"rdbounds.{_ESTIMATORS[name]}"), name)
    return estimator
