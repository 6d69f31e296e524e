"""Trees as data: the tree type, its rules, its SQL and its file, and the searches for a good one.

The names that other folders use most are gathered here.
"""

from rdbounds.trees.predicting import predict_file
from rdbounds.trees.reshape import pruned, unshared
from rdbounds.trees.rules import (
    CAVEAT,
    LEAF_COLUMNS,
    MAX_DEPTH,
    Branch,
    branches,
    condition,
    leaf_rows,
    predicted,
)
from rdbounds.trees.search import BinnedTree, Search
from rdbounds.trees.skeleton import LEAF, Skeleton, level_by_level, numbers
from rdbounds.trees.splits import EVERY_VALUE, Origin
from rdbounds.trees.tree import Tree, as_tree
