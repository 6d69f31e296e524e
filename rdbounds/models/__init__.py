"""Models, profiles of coefficients and the model file. They check input and solve nothing.

The names that other folders use most are gathered here.
"""

from rdbounds.models.additive import AdditiveModel
from rdbounds.models.base import Bits, FullModel, Lines, Model, Structure, full_model
from rdbounds.models.benchmarks import BENCHMARK_MODELS, benchmark_model
from rdbounds.models.expansion import components_of
from rdbounds.models.interacting import MAX_CELLS, Interaction, InteractionModel
from rdbounds.models.linear import BooleanModel, LinearModel, SlopeModel
from rdbounds.models.model_file import law_entry, load_model, save_model
