"""The named values that the expression computes from a row, before it follows the tree."""

import re
import string
from collections.abc import Iterable
from functools import cached_property
from itertools import count

from sqlglot import exp

from rdbounds.trees.sql.engines import Engine
from rdbounds.trees.sql.syntax import Named, Sql, call, case, remarked

#: The value of a cell that SQL cannot read as `predict` does. Its row gets no prediction.
UNREADABLE = 1e308
_LONGEST_NICKNAME = 40
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Steps:
    """Named values, each placed in the first step that follows all the values that it uses."""

    def __init__(self, engine: Engine, columns: Iterable[str]) -> None:
        self.engine = engine
        self.steps: list[list[Named]] = []
        self._step_of: dict[str, int] = {}
        self._columns = {name.lower() for name in columns}

    def add(self, wanted_name: str, value: Sql, *, is_text: bool) -> Sql:
        """Add a value, under a name that no column or other value has, and refer to it."""
        numbered = (wanted_name if k == 1 else f"{wanted_name}_{k}" for k in count(1))
        name = next(x for x in numbered if x not in self._step_of and x not in self._columns)
        used = [self._step_of.get(column.name, -1) for column in value.find_all(exp.Column)]
        step = max(used, default=-1) + 1
        if step == len(self.steps):
            self.steps.append([])
        self.steps[step].append(Named(name, self._compact(value), is_text))
        self._step_of[name] = step
        return self.engine.earlier(name)

    def _compact(self, value: Sql) -> Sql:
        """The value on one line, or for a CASE with each condition and each result on one."""
        one_line = self.engine.one_line
        if not isinstance(value, exp.Case):
            return one_line(value)
        for part in (value, *value.args["ifs"]):
            for role in ("this", "true", "default"):
                if part.args.get(role) is not None:
                    part.set(role, one_line(part.args[role]))
        return value


class Cell:
    """One column's cell in the current row. Each view of it joins the steps when first used."""

    def __init__(self, name: str, steps: Steps) -> None:
        self.engine = steps.engine
        self._steps = steps
        self._column = self.engine.column(name)
        words = re.findall("[a-z0-9]+", name.lower())
        self._nickname = "_".join(words)[:_LONGEST_NICKNAME] or "column"

    def named_text(self, role: str, value: Sql) -> Sql:
        """Add a text to the steps, under a name made from its role and the column; refer to it."""
        return self._steps.add(f"{role}_of_{self._nickname}", value, is_text=True)

    def named_number(self, role: str, value: Sql, remark: str = "") -> Sql:
        """As `named_text`, for a number. Any `remark` becomes a comment in the SQL."""
        if remark:
            remarked(value, remark)
        return self._steps.add(f"{role}_of_{self._nickname}", value, is_text=False)

    @cached_property
    def spelling(self) -> Sql:
        """The cell as text, exactly as it is written."""
        return self.named_text("spelling", self.engine.as_text(self._column))

    @cached_property
    def text(self) -> Sql:
        """The cell as text in lower case, single-spaced and unpadded. NULL is the empty text."""
        return self.named_text("text", call("COALESCE", self.engine.lower(self._spaced()), ""))

    @cached_property
    def spaced(self) -> Sql:
        """The cell as text in its own case, single-spaced and unpadded."""
        return self.named_text("words", self._spaced())

    def _spaced(self) -> Sql:
        return call("TRIM", self.engine.single_spaced(self.engine.as_text(self._column)))

    @cached_property
    def stored_number(self) -> Sql:
        """The cell if the database stores it as a number or a boolean, and otherwise NULL."""
        return self.named_number("stored", self.engine.stored_number(self._column))

    @cached_property
    def number(self) -> Sql:
        """The number that the cell stores or plainly spells, and otherwise NULL."""
        return self.named_number("number", self.number_from(self.text))

    def number_from(self, text: Sql) -> Sql:
        """The number that the cell stores or that this text plainly spells, and otherwise NULL."""
        spelled = case([(self.engine.is_number(text), self.engine.parsed(text))])
        return call("COALESCE", self.stored_number, spelled)

    def is_among(self, texts: Iterable[str]) -> Sql:
        """Whether the cell is one of these texts, but for spacing and the case of A to Z."""
        return self.text.isin(*map(self.engine.text, sorted(set(map(tidy, texts)))))


def spaced(text: str) -> str:
    """What `Cell.spaced` makes of a cell that holds this text."""
    return re.sub("[ \t\r\n\xa0]+", " ", text).strip(" ")


def tidy(text: str) -> str:
    """What `Cell.text` makes of a cell that holds this text."""
    return spaced(text).translate(_LOWER_CASE)
