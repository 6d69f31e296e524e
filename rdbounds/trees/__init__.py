"""Trees as data: the tree type, its rules, its SQL and its file, and the searches for a good one.

The names that other folders use most are gathered here. The whole folder uses these words.

- A `Tree` lists only its splits, numbered from the root. A child of `LEAF` is a leaf, and leaves
  are numbered from left to right. Several parents may *share* one split.
- A feature's *span* is its range. If a tree has one for a feature, each threshold on that feature
  is a fraction of the interval that it cuts.
- A feature's *coding* lists its levels and gives each a *rank*. A split compares that rank with its
  threshold, unless it has a *subset*, which lists the ranks that go left.
- A column's *reading* says how its cells become numbers. Only a tree that was fitted to a table has
  readings.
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
