"""From a table's rows to one small tree.

The names that other folders use most are gathered here.
"""

from rdbounds.distilling.columns import Column, Dataset, read_dataset
from rdbounds.distilling.contest import Contest
from rdbounds.distilling.distil import LEAVES, Distilled, Recipe, final_training
from rdbounds.distilling.folds import FOLDS, Fold, judging
from rdbounds.distilling.held_out import HeldOut
from rdbounds.distilling.rows import MIN_ROWS, Rows
from rdbounds.distilling.training import ADDITIVE, Coder, Training, teachers
