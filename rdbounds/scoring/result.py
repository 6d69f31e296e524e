"""What `score` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from rdbounds._core import STAMP, Result, require
from rdbounds.distilling.evidence import LeafEvidence
from rdbounds.trees import LEAF_COLUMNS, Tree, leaf_rows

_OLD_COLUMNS = {f"old_{name}": name for name in LeafEvidence._fields}
#: The columns of the table of leaves.
SCORE_COLUMNS = (*LEAF_COLUMNS, *_OLD_COLUMNS, "moved")
_NO_ROWS = dict.fromkeys(LeafEvidence._fields) | {"rows": 0}


@dataclass(frozen=True, repr=False, eq=False)
class TreeScore(Result):
    """A tree's error on new rows, and what those rows show in each of its leaves."""

    tree: Tree
    #: The name of the target's column, and of any column that gave the "weight" or the "group".
    target: str
    roles: dict[str, str]
    #: The number of rows that were scored, and their mean target.
    rows: int
    mean: float
    #: The root mean squared error. Its 95% interval is None for a single row or subject.
    rmse: float
    rmse_low: float | None
    rmse_high: float | None
    #: The share of the new targets' variance that is explained, or None if they are all equal.
    r2: float | None
    #: These two are None for a number. The AUC is also None if only one outcome occurs.
    auc: float | None
    log_loss: float | None
    #: The new rows' evidence in each leaf, or None where no row arrived.
    evidence: tuple[LeafEvidence | None, ...]
    #: The numbers of the leaves whose mean has moved by more than chance.
    moved: tuple[int, ...]
    #: The numbers of the leaves that new rows reached, but too few to test for a move.
    untested: tuple[int, ...]
    notes: tuple[str, ...]

    @property
    def positive(self) -> str | None:
        """For a yes/no target, the label whose chance the tree predicts."""
        if self.tree.target is None or self.tree.target[1].kind != "yes/no":
            return None
        return self.tree.target[1].labels[1]

    def leaves(self) -> list[dict[str, Any]]:
        """The rows of `leaf_table` as plain data, with None where there is no figure."""
        records = []
        fitted = leaf_rows(self.tree, self.tree.leaf_values("the tree").tolist())
        for leaf, (old, new) in enumerate(zip(fitted, self.evidence, strict=True)):
            record = old | (_NO_ROWS if new is None else new._asdict())
            record |= {column: old[name] for column, name in _OLD_COLUMNS.items()}
            record["moved"] = leaf in self.moved
            records.append(record)
        return records

    def leaf_table(self) -> Any:
        """A pandas frame with a row for each leaf, in the order of `Tree.apply`.

        It has the columns of `Tree.leaf_table`, in which `rows`, `mean`, `low` and `high` are now
        those of the new rows. The fitted table's are in `old_rows`, `old_mean`, `old_low` and
        `old_high`, and `moved` marks the leaves that have moved by more than chance.
        """
        table = require("pandas", "lab").DataFrame(self.leaves())
        return table.astype(dict.fromkeys(table.columns[table.isna().all()], float))

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data that strict JSON can hold."""
        return {
            **STAMP,
            "target": self.target,
            "positive": self.positive,
            "roles": self.roles,
            "rows": self.rows,
            "mean": self.mean,
            "rmse": self.rmse,
            "rmse_low": self.rmse_low,
            "rmse_high": self.rmse_high,
            "r2": self.r2,
            "auc": self.auc,
            "log_loss": self.log_loss,
            "origin": None if self.tree.origin is None else asdict(self.tree.origin),
            "moved": list(self.moved),
            "untested": list(self.untested),
            "leaves": self.leaves(),
            "notes": list(self.notes),
        }
