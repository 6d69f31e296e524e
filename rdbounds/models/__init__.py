"""Models, profiles of coefficients and the model file. They check input and solve nothing.

The names that other folders use most are gathered here.

In this folder, a *shape* is a law with a function on it, and a *family* is the features whose
components are multiples of one shape's. A model's *terms* are its interactions. A text level's
*code* is its position in its table, and that number stands for it in rows of features.
"""

from rdbounds.models.additive import AdditiveModel
from rdbounds.models.base import Bits, FullModel, Lines, Model, Structure, full_model
from rdbounds.models.benchmarks import BENCHMARK_MODELS, benchmark_model
from rdbounds.models.expansion import components_of
from rdbounds.models.interacting import MAX_CELLS, Interaction, InteractionModel
from rdbounds.models.linear import BooleanModel, LinearModel, SlopeModel
from rdbounds.models.model_file import law_entry, load_model, save_model
