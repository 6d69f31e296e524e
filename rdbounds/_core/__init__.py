"""What every other folder needs: errors, argument checks, safe rounding, files and results.

The names that most of them use are gathered here.
"""

from rdbounds._core.arrays import Function, taken
from rdbounds._core.checks import MAX_MAGNITUDE, MAX_SAMPLES, Array, ArrayLike, keys, typed
from rdbounds._core.errors import InputError, MissingExtra, SolverError, require
from rdbounds._core.files import PathLike, check_folder, read_text, replacing, write_text
from rdbounds._core.formats import csv_text, json_text
from rdbounds._core.page import Block, Grid, Remarks, Verbatim, page_text
from rdbounds._core.quiet import SHARED, SharedChange, caught_warnings
from rdbounds._core.results import (
    CONFIDENCE,
    RIGOURS,
    STAMP,
    Graded,
    Result,
    as_page,
    as_plot,
    as_text,
    grade,
)
from rdbounds._core.rounding import (
    FEW_STEPS,
    PRODUCT,
    QUADRATURE,
    RECURSION,
    STEP,
    SUM,
    TRANSFORM,
    down,
    flushed,
    up,
)
from rdbounds._core.text import WIDTH, listing, number, paragraph, printable, table, tracked
from rdbounds._core.threads import single_threaded
