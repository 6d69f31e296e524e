"""From a table's rows to one small tree.

docs/reference/fit-method.md describes the method. The names that other folders use most are
gathered here. The data pass through these records, in this order.

- A `Dataset` is the cleaned table, in the user's order and units. A column's *role* is "group",
  "time" or "weight", if it has one.
- `Rows` is that table shuffled, with a target of mean 0 and variance 1. Errors on this scale are
  *shares of Var y*.
- A `Training` is some of those rows, with the models that are fitted to them. Its *coder* turns
  values into the ranks that scikit-learn's trees are given.
- A `Contest` has a training for each fold, and each model's predictions for the rows held out.
- A `Lesson` says what the tree is fitted to: a teacher's predictions, or the target itself.
- A `Sample` is the rows that the tree is fitted to, *real* and synthetic, with the lesson's values.
- `Distilled` is the tree that the search found, on bins. A `Layout` has the same splits in the
  table's values, and becomes the `Tree` that the user gets.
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
