"""A tree as one SQL expression, which equals `predict` or else gives no prediction.

The expression first reads each column's cell into a number, as `predict` does, and then follows
the tree on those numbers. `engines` holds all that differs between databases, `cells` and `levels`
read the cells, and `expression` puts the parts together.
"""

from collections.abc import Sequence

from rdbounds._core import checks
from rdbounds.trees.splits import Splits

DIALECTS = ("sqlite", "duckdb", "postgres", "mysql")


def to_sql(tree: Splits, values: Sequence[float], dialect: str = "sqlite") -> str:
    """The expression that gives each row the value of its leaf, in one of `DIALECTS`."""
    checks.choice("dialect", dialect, DIALECTS)
    # Only this function needs sqlglot, which is slow to import.
    from rdbounds.trees.sql.engines import ENGINES
    from rdbounds.trees.sql.expression import prediction

    engine = ENGINES[dialect]
    return engine.written(prediction(tree, values, engine))
