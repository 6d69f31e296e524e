"""The whole expression: the steps that read a row, and then the tree as nested CASEs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from rdbounds._core import InputError
from rdbounds.trees.rules import Branch, branches, condition
from rdbounds.trees.splits import EVERY_VALUE, Splits
from rdbounds.trees.sql import cells, levels
from rdbounds.trees.sql.engines import Engine
from rdbounds.trees.sql.steps import UNREADABLE, Cell, Steps
from rdbounds.trees.sql.syntax import Sql, call, case, has_value, is_null, remarked

#: SQLite's parser overflows on CASEs that are nested much more deeply.
_MOST_NESTED = 8
#: For each kind of column: the function that reads its cell, and words for the SQL's comment.
_READERS = {
    "number": (cells.number, "a number"),
    "date": (cells.date, "an ISO date, read as days since 1970"),
    "time": (cells.time, "a time such as 10:30, read as hours"),
    "yes/no": (cells.yes_or_no, "yes or no, read as 1 or 0"),
    "levels": (levels.level, "a level, read as its number"),
}


def prediction(tree: Splits, values: Sequence[float], engine: Engine) -> Sql:
    """The value of the row's leaf, or NULL if a cell that the tree uses cannot be read."""
    if tree.n_leaves == 1:
        return exp.cast(engine.number(values[0]), "DOUBLE")
    names = {j: tree.name(j) for j in (*tree.names, *tree.features)}
    _refuse_names_alike(names, tree.features, engine)
    steps = Steps(engine, names.values())
    features = {j: _read(tree, j, Cell(names[j], steps)) for j in tree.features}
    by_place = {(branch.depth, branch.first): branch for branch in branches(tree)}
    rules = _Rules(tree, values, engine, features, by_place).below(depth=0, first=0, nesting=1)

    unreadable = engine.number(UNREADABLE)
    refusals = [
        (engine.one_line(call("ABS", value) >= unreadable), None) for value in features.values()
    ]
    remarked(refusals[0][0], f"{UNREADABLE} marks a cell that cannot be read")
    return engine.after_steps(steps.steps, case(refusals, rules))


def _refuse_names_alike(names: dict[int, str], used: Sequence[int], engine: Engine) -> None:
    """Refuse a used column if the database cannot tell its name from another column's.

    The database would read one of them for the other.
    """
    sharing: dict[object, list[str]] = {}
    for name in names.values():
        sharing.setdefault(engine.column_key(name), []).append(name)
    for j in used:
        alike = sharing[engine.column_key(names[j])]
        if len(alike) > 1:
            raise InputError(
                "the tree",
                f"has the columns {alike[0]!r} and {alike[1]!r}, which this database cannot tell "
                "apart; rename one and fit again",
            )


def _read(tree: Splits, j: int, cell: Cell) -> Sql:
    """Add the steps that read feature j, and refer to the value that its splits compare."""
    if j in tree.readings:
        reading = tree.readings[j]
        reader, holds = _READERS[reading.kind]
        value = reader(cell, reading)
        if any(reading.unit):
            holds += f", with or without the unit {''.join(reading.unit)!r}"
        holds += "; a gap is NULL"
    elif j in tree.codings:
        value = levels.strict_level(cell, tree.codings[j])
        holds = "a level, read as its rank"
    else:
        value = cells.strict_number(cell)
        holds = "a number"
    return cell.named_number("value", value, f"{tree.name(j)!r} holds {holds}")


@dataclass(frozen=True)
class _Rules:
    """The tree's splits as SQL. A node is known by its depth and the number of its first leaf."""

    tree: Splits
    values: Sequence[float]
    engine: Engine
    #: The value that each feature's splits compare.
    features: dict[int, Sql]
    #: The two branches of a node have its depth, and each has the number of its own first leaf.
    branches: dict[tuple[int, int], Branch]

    def below(self, depth: int, first: int, nesting: int) -> Sql:
        """The CASE for a node, where `nesting` counts that CASE and those around it."""
        *whens, (_, otherwise) = self._choices(depth, first, nesting)
        return case([(exp.and_(*tests), result) for tests, result in whens], otherwise)

    def _choices(self, depth: int, first: int, nesting: int) -> Iterator[tuple[list[Sql], Sql]]:
        """The WHENs for a node, each as a list of tests that must all hold, with its result.

        The first that holds wins, and the last has no tests. Each split tests for its smaller side,
        and its larger side goes on in the same CASE. So the nesting grows with the logarithm of the
        number of leaves, whatever the tree's depth.
        """
        while True:
            left = self.branches[depth, first]
            right = self.branches[depth, first + left.size]
            smaller, larger = sorted([left, right], key=lambda branch: branch.size)
            test = self._test(smaller)
            if smaller.last:
                yield [test], self._leaf(smaller)
            elif nesting < _MOST_NESTED:
                yield [test], self.below(depth + 1, smaller.first, nesting + 1)
            else:
                for tests, result in self._choices(depth + 1, smaller.first, nesting):
                    yield [test, *tests], result
            if larger.last:
                yield [], self._leaf(larger)
                return
            depth += 1
            first = larger.first

    def _leaf(self, branch: Branch) -> Sql:
        return self.engine.number(self.values[branch.first])

    def _test(self, branch: Branch) -> Sql:
        """True for the rows that take the branch, and false or NULL for the others."""
        j = branch.feature
        reading = self.tree.readings.get(j)
        test = self._test_of_values(branch)
        if reading and branch.test.gaps:
            test = exp.paren(test.or_(is_null(self.features[j])))
        test = self.engine.one_line(test)
        if j in self.tree.codings or (reading and reading.kind != "number"):
            remarked(test, condition(self.tree, j, branch.test, self.tree.name(j)))
        return test

    def _test_of_values(self, branch: Branch) -> Sql:
        """The test for a cell that is no gap."""
        value = self.features[branch.feature]
        if branch.feature in self.tree.codings:
            ranks = sorted(branch.test.ranks or ())
            return value.isin(*ranks) if ranks else exp.false()
        cut = branch.test.low if branch.right else branch.test.high
        if abs(cut) >= EVERY_VALUE:
            return has_value(value) if (cut < 0) == branch.right else exp.false()
        if self.tree.single_precision and branch.feature not in self.tree.readings:
            cut = _before_rounding(cut)
        limit = self.engine.number(cut)
        return value > limit if branch.right else value <= limit


def _before_rounding(cut: float) -> float:
    """The largest float that is at most the cut once it has been rounded to single precision."""
    largest = float(np.finfo(np.float32).max)
    if abs(cut) >= largest:
        return cut
    below = np.float32(cut)
    if float(below) > cut:
        below = np.nextafter(below, np.float32(-np.inf))
    midpoint = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return midpoint if np.float32(midpoint) == below else float(np.nextafter(midpoint, -np.inf))
