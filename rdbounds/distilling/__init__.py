"""From a table's rows to one small tree.

The names that other folders use most are gathered here.
"""

from rdbounds.distilling.columns import Column, Dataset, read_dataset
from rdbounds.distilling.contest import Contest, judging
from rdbounds.distilling.distil import LEAVES, Distilled, Recipe, final_training
from rdbounds.distilling.rows import FOLDS, MIN_ROWS, Fold, HeldOut, Rows
from rdbounds.distilling.training import ADDITIVE, Coder, Training, teachers
