"""From a table's rows to one small tree.

The names that other folders use most are gathered here.
"""

from rdbounds.distilling.coder import Coder
from rdbounds.distilling.columns import Column, Dataset, read_dataset
from rdbounds.distilling.contest import Contest, Lesson, best_lesson, final_training, run_contest
from rdbounds.distilling.distil import Distilled, distil
from rdbounds.distilling.folds import FOLDS, Fold, judging
from rdbounds.distilling.held_out import HeldOut
from rdbounds.distilling.limits import LEAVES, Limits
from rdbounds.distilling.rivals import Choice, choose_tree, lesson_in_fold
from rdbounds.distilling.rows import MIN_ROWS, Rows
from rdbounds.distilling.training import ADDITIVE, Training, teachers
