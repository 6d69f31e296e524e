"""Partitions as data: the tree type, its file, import from scikit-learn, k-d trees and forests.

The names that other folders use most are gathered here.
"""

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
from rdbounds.trees.skeleton import Skeleton, level_by_level, numbers
from rdbounds.trees.splits import EVERY_VALUE
from rdbounds.trees.tree import LEAF, Tree, as_tree, predict_file
