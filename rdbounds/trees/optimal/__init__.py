"""The best tree of a small depth on weighted rows: a floor for all such trees, and a real tree.

The proof is in docs/proofs/limited-depth.md. Only `search_depth` needs numba, and only when called.

Here a row's *code* in a column is the rank of its value, and a *cell* is a set of rows that is
kept sorted along every column. A *stump* is a tree of depth 1. *Work* is a count of steps that
stands for running time, so that no result depends on a clock. The modules do these jobs:

entry         checks the input, sets the limit on work, and writes the result
table         turns rows into ranks and exactly summable moments, and a floor back into an MSE
stages        runs the stages of one search
running       holds its threads and its progress bar, and stops them on Ctrl-C
local_search  finds a good tree quickly
resplit       finds the best split above two given subtrees
undecided     bounds trees of depth 3 and 4 by narrowing undecided splits
depth_two     does the same at depth 2, compiled and on histograms
stumps        bounds trees of depth 1 from a histogram
cells         holds sorted rows, their bins and their histograms
sketch        is a tree as the search holds it
conversion    turns a sketch into a `Tree`, and back
compiling     says how the inner loops are compiled
"""

from rdbounds.trees.optimal.entry import MAX_SEARCH_DEPTH, DepthSearch, search_depth
from rdbounds.trees.optimal.table import MAX_FREE_LEVELS
