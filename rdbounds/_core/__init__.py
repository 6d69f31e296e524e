"""What every other folder needs: errors, argument checks, safe rounding, files and results.

The names that most of them use are gathered here.
"""

from rdbounds._core.checks import Array
from rdbounds._core.errors import InputError, SolverError, require
from rdbounds._core.files import PathLike, read_text, write_text
from rdbounds._core.progress import tracked
from rdbounds._core.results import STAMP, Graded, Result, grade
from rdbounds._core.rounding import FEW_STEPS, PRODUCT, QUADRATURE, RECURSION, STEP, SUM, TRANSFORM, down, flushed, up
from rdbounds._core.text import listing, number, paragraph, printable
