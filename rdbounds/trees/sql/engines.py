"""What differs between databases: quoting, casts, patterns, and how values get a name.

No method depends on a column's type or collation, or on a setting such as SQLite's leniency towards
unknown names or MySQL's treatment of backslashes.

Each method builds a piece of SQL, and its docstring says what that SQL gives. The whole expression
is computed in *steps*, each of which gives names to some values for later steps to use.
"""

import math
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from itertools import groupby
from typing import Any

from sqlglot import Dialect, Generator, exp
from sqlglot.dialects.sqlite import SQLite

from rdbounds.trees.sql.syntax import Named, Sql, call, case, cast, collated, numeral, remarked

#: Runs of code points, each given by its first and its last.
Ranges = Sequence[tuple[int, int]]
#: Each step's values may use those of the steps before it.
Steps = Sequence[Sequence[Named]]

PLAIN_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"
_GROUPED_NUMBER = "^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+([.][0-9]*)?$"
#: What DuckDB calls the values so far. A column of this name would hide them, which is an error.
_RECORD = "this_row"


class Engine(ABC):
    """How one database spells each operation. The defaults are those that several share."""

    #: sqlglot's name for the dialect.
    name: str
    #: The function that gives the character with a code point.
    character_function = "CHR"

    def dialect(self) -> Dialect:
        """The sqlglot dialect that writes this database's SQL."""
        return Dialect.get_or_raise(self.name)

    def written(self, expression: Sql) -> str:
        """The expression as indented text."""
        return expression.sql(self.dialect(), copy=False, pretty=True, max_text_width=90)

    def one_line(self, expression: Sql) -> Sql:
        """The expression as a piece that `written` does not spread over several lines."""
        return exp.Var(this=expression.sql(self.dialect()))

    # Names and literals

    def column(self, name: str) -> Sql:
        """A column of the user's table. It is an error if the table has none of that name."""
        # `written` would indent a plain line break. It turns this mark into one at the very end.
        return exp.column(name.replace("\n", Generator.SENTINEL_LINE_BREAK), quoted=True)

    def column_key(self, name: str) -> Any:
        """What the database compares when it looks a column up. Most ignore the case of A to Z."""
        return name.encode().lower()

    def text(self, text: str) -> Sql:
        """A literal. Backslashes and invisible characters are written by their code points."""
        parts = []
        for plain, run in groupby(text, lambda c: c.isprintable() and c != "\\"):
            if plain:
                parts.append(exp.Literal.string("".join(run)))
            else:
                parts += [call(self.character_function, ord(character)) for character in run]
        return self.joined(*parts) if parts else exp.Literal.string("")

    def number(self, value: float) -> Sql:
        """A literal for exactly this float.

        It always has an exponent, since the database would otherwise take it for a DECIMAL.
        """
        digits = repr(float(value))
        return numeral(digits if "e" in digits else f"{digits}e0")

    # Texts

    def joined(self, *texts: Any) -> Sql:
        """The texts one after another, as one text."""
        parts = [exp.convert(text, copy=True) for text in texts]
        return reduce(lambda before, after: exp.DPipe(this=before, expression=after), parts)

    @abstractmethod
    def as_text(self, cell: Sql) -> Sql:
        """A cell of any type as a text that is compared character by character."""

    def length(self, text: Sql) -> Sql:
        """The number of characters in the text."""
        return call("LENGTH", text)

    def exactly(self, text: Sql) -> Sql:
        """The text, for a comparison in which spaces at its end count."""
        return text

    def lower(self, text: Sql) -> Sql:
        """The text with A to Z in lower case, and perhaps other letters too.

        Whichever letters change, Python's `casefold` gives the same for the result as for the text,
        so the cell is still the same level.
        """
        return call("LOWER", text)

    def single_spaced(self, text: Sql) -> Sql:
        """The text with one space for each run of spaces, tabs, line breaks and fixed spaces."""
        return call("REGEXP_REPLACE", text, self._pattern(r"[ \t\r\n\xa0]+"), " ", "g")

    def without_leading(self, text: Sql, characters: str) -> Sql:
        """The text without any of these characters at its start."""
        return call("LTRIM", text, characters)

    # Patterns

    def _pattern(self, regex: str) -> Sql:
        """A literal for one of our own regular expressions, which may hold backslashes."""
        return exp.Literal.string(regex)

    def _finds(self, text: Sql, regex: str) -> Sql:
        """Whether the regular expression matches somewhere in the text."""
        return exp.RegexpLike(this=text.copy(), expression=self._pattern(regex))

    def has_shape(self, text: Sql, *shapes: str) -> Sql:
        """Whether the whole text matches one of the shapes, which are patterns as in a shell.

        In a shape, `*` stands for any text, and a class such as `[0-9]` for one of its characters.
        """
        alternatives = "|".join(shape.replace("*", ".*") for shape in shapes)
        return self._finds(text, f"^({alternatives})$")

    def has_character_outside(self, text: Sql, ranges: Ranges) -> Sql:
        """Whether the text has a character that lies in none of the ranges."""
        listed = "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in ranges)
        return self._finds(text, f"[^{listed}]")

    def is_number(self, text: Sql) -> Sql:
        """Whether the text is a number such as -12, 0.5 or 1e-05."""
        return self._finds(text, PLAIN_NUMBER)

    def is_grouped_number(self, text: Sql) -> Sql:
        """Whether the text is a number with commas between its thousands."""
        return self._finds(text, _GROUPED_NUMBER)

    # Values

    def quotient(self, dividend: Sql, divisor: float) -> Sql:
        """The quotient of two floats, for which sqlglot need add no cast."""
        return exp.Div(this=exp.paren(dividend), expression=self.number(divisor), typed=True)

    def parsed(self, text: Sql) -> Sql:
        """The float nearest to a text for which `is_number` holds."""
        return cast(text, "DOUBLE")

    @abstractmethod
    def stored_number(self, cell: Sql) -> Sql:
        """The cell as a float if it is stored as a number or a boolean, and otherwise NULL."""

    @abstractmethod
    def days_since_1970(self, day: Sql) -> Sql:
        """The days from 1970-01-01 to a text such as 2024-03-15.

        A day that does not exist gives NULL or an error.
        """

    # Steps

    def earlier(self, name: str) -> Sql:
        """A value that an earlier step computed."""
        return exp.column(name)

    def after_steps(self, steps: Steps, result: Sql) -> Sql:
        """One expression that takes the steps in order, once for each row, and gives the result."""
        query = exp.select(result, copy=False).from_(f"step{len(steps)}", copy=False)
        for done, step in enumerate(steps):
            values = [exp.alias_(value, name, copy=False) for name, value, _ in step]
            row = exp.select("*", *values).from_(f"step{done}") if done else exp.select(*values)
            # An offset keeps the planner from copying each formula into every place that uses it.
            query.with_(f"step{done + 1}", as_=row.limit(1).offset(0), copy=False)
        return query.subquery(copy=False)


class Sqlite(Engine):
    """SQLite, which has no regular expressions, and whose columns may hold values of any type."""

    name = "sqlite"
    character_function = "CHAR"

    def dialect(self) -> Dialect:
        """SQLite's dialect, with names in backticks.

        SQLite takes an unknown name in double quotes for a text, but in backticks it is an error.
        """
        dialect = SQLite()
        dialect.IDENTIFIER_START = "`"
        dialect.IDENTIFIER_END = "`"
        return dialect

    def number(self, value: float) -> Sql:
        """A literal for exactly this float, with 19 digits where fewer might be misread.

        SQLite may misread digits that lie near the midpoint of two floats.
        """
        digits = repr(float(value))
        if abs(Fraction(digits) - Fraction(value)) > 0.48 * math.ulp(value):
            digits = f"{value:.19g}"
        return numeral(digits)

    def as_text(self, cell: Sql) -> Sql:
        return collated(cast(cell, "TEXT"), "BINARY")

    def single_spaced(self, text: Sql) -> Sql:
        """Runs of up to eight spaces become one, and longer runs stay longer than one."""
        for blank in ("\t", "\r", "\n", "\xa0", "  ", "  ", "  "):
            text = call("REPLACE", text, self.text(blank), " ")
        return text

    def has_shape(self, text: Sql, *shapes: str) -> Sql:
        return exp.or_(*(self._glob(text, shape) for shape in shapes))

    def _glob(self, text: Sql, shape: Any) -> Sql:
        """Whether the whole text matches a pattern, by SQLite's GLOB."""
        return exp.Glob(this=text.copy(), expression=exp.convert(shape))

    def has_character_outside(self, text: Sql, ranges: Ranges) -> Sql:
        listed = [call("CHAR", first, ord("-"), last) for first, last in ranges]
        return self._glob(text, self.joined("*[^", *listed, "]*"))

    def is_number(self, text: Sql) -> Sql:
        """Whether the text is a number, which it is if it equals its own cast to NUMERIC.

        For that comparison, SQLite converts the text only if the whole of it is a number.
        """
        return text.eq(exp.Cast(this=text.copy(), to=exp.var("NUMERIC")))

    def is_grouped_number(self, text: Sql) -> Sql:
        """Whether the text is a number with commas between its thousands.

        Its whole part must come out the same when SQLite itself puts the commas in.
        """
        whole = call("PRINTF", "%,d", cast(call("REPLACE", text, ",", ""), "BIGINT"))
        fraction = self.without_leading(text, "-0123456789,")
        return text.eq(self.joined(whole, fraction)) & self._glob(fraction, "*[^.0-9]*").not_()

    def parsed(self, text: Sql) -> Sql:
        """The float nearest to a text for which `is_number` holds.

        A cast can be one bit off, so a short decimal's digits are divided by a power of ten
        instead.
        """
        is_short = call("LENGTH", call("LTRIM", text, "+-0.")) <= 16
        is_decimal = self._glob(text, "*.*") & self._glob(text, "*[eE]*").not_()
        digits = cast(call("REPLACE", text, ".", ""), "DOUBLE")
        places = call("LENGTH", text) - call("INSTR", text, ".")
        power = cast(self.joined("1e", exp.paren(places)), "DOUBLE")
        quotient = exp.Div(this=digits, expression=power, typed=True)
        return case([(is_decimal & is_short & (places <= 22), quotient)], cast(text, "DOUBLE"))

    def stored_number(self, cell: Sql) -> Sql:
        return case([(call("TYPEOF", cell).isin("integer", "real"), cast(cell, "DOUBLE"))])

    def days_since_1970(self, day: Sql) -> Sql:
        exists = call("DATE", day, "+0 days").eq(day)
        return case([(exists, call("JULIANDAY", day) - call("JULIANDAY", "1970-01-01"))])


class DuckDb(Engine):
    """DuckDB, from version 1.3."""

    name = "duckdb"

    def as_text(self, cell: Sql) -> Sql:
        return collated(cast(cell, "TEXT"), "C")

    def lower(self, text: Sql) -> Sql:
        """The text with only A to Z in lower case.

        LOWER would drop the dot of a capital İ, which Python's case folding keeps.
        """
        return call("TRANSLATE", text, string.ascii_uppercase, string.ascii_lowercase)

    def stored_number(self, cell: Sql) -> Sql:
        """The cell as a float if its type is numeric or boolean, and otherwise NULL.

        Whole numbers and decimals go through their text, so that they are rounded only once.
        """
        kind = call("TYPEOF", cell)
        as_float = exp.TryCast(this=cell.copy(), to=exp.DataType.build("DOUBLE"))
        through_text = exp.TryCast(this=cast(cell, "TEXT"), to=exp.DataType.build("DOUBLE"))
        return case(
            [
                (kind.isin("DOUBLE", "FLOAT", "BOOLEAN"), as_float),
                (self.has_shape(kind, "*INT", "*INTEGER", "DECIMAL*"), through_text),
            ]
        )

    def days_since_1970(self, day: Sql) -> Sql:
        date = exp.TryCast(this=day.copy(), to=exp.DataType.build("DATE"))
        return date - cast(exp.Literal.string("1970-01-01"), "DATE")

    def earlier(self, name: str) -> Sql:
        return exp.column(name, table=_RECORD)

    def after_steps(self, steps: Steps, result: Sql) -> Sql:
        """One expression that takes the steps in order and gives the result, with no subquery.

        A subquery may change the order of the rows. So the values are kept as the fields of a
        record, in a list of length one, and each step is a lambda that adds its own fields.
        """

        def fields(step: Sequence[Named]) -> list[Sql]:
            """A step's values as the named fields of a record."""
            return [
                exp.PropertyEQ(this=exp.to_identifier(name), expression=value)
                for name, value, _ in step
            ]

        def mapped(records: Sql, body: Sql) -> Sql:
            """The list with `body` in place of its one record, to which the body may refer."""
            function = exp.Lambda(this=body, expressions=[exp.to_identifier(_RECORD)], colon=True)
            return exp.Anonymous(this="LIST_TRANSFORM", expressions=[records, function])

        records = call("LIST_VALUE", call("STRUCT_PACK", *fields(steps[0])))
        for step in steps[1:]:
            records = mapped(records, call("STRUCT_INSERT", exp.column(_RECORD), *fields(step)))
        return exp.Anonymous(this="LIST_FIRST", expressions=[mapped(records, result)])


class Postgres(Engine):
    """PostgreSQL, from version 12."""

    name = "postgres"
    #: Longer names are cut off.
    _NAME_BYTES = 63

    def column_key(self, name: str) -> Any:
        return name.encode()[: self._NAME_BYTES].decode(errors="ignore")

    def number(self, value: float) -> Sql:
        """A literal for exactly this float, which needs no exponent.

        PostgreSQL converts a decimal literal to the nearest float when it is used with a float.
        """
        return numeral(repr(float(value)))

    def as_text(self, cell: Sql) -> Sql:
        return collated(cast(cell, "TEXT"), '"C"')

    def _pattern(self, regex: str) -> Sql:
        """A literal for a regular expression, in the form E'…' if it holds a backslash.

        In that form, a backslash means the same under every setting.
        """
        if "\\" not in regex:
            return exp.Literal.string(regex)
        return exp.var("E'" + regex.replace("\\", "\\\\") + "'")

    def has_character_outside(self, text: Sql, ranges: Ranges) -> Sql:
        listed = "".join(rf"\u{first:04x}-\u{last:04x}" for first, last in ranges)
        return self._finds(text, f"[^{listed}]")

    def stored_number(self, cell: Sql) -> Sql:
        """The cell as a float if its type is numeric or boolean, and otherwise NULL.

        Each cast goes through text, or it would be refused for columns of the other types.
        """
        kind = cast(call("PG_TYPEOF", cell), "TEXT")
        text = cast(cell, "TEXT")
        is_numeric = kind.isin("double precision", "numeric", "smallint", "integer", "bigint")
        return case(
            [
                (is_numeric, cast(text, "DOUBLE")),
                (kind.eq("real"), cast(text, "FLOAT")),
                (kind.eq("boolean"), cast(cast(text, "BOOLEAN"), "INT")),
            ]
        )

    def days_since_1970(self, day: Sql) -> Sql:
        return cast(day, "DATE") - cast(exp.Literal.string("1970-01-01"), "DATE")

    def after_steps(self, steps: Steps, result: Sql) -> Sql:
        return exp.cast(super().after_steps(steps, result), "DOUBLE", copy=False)


class MySql(Engine):
    """MariaDB, from version 10.6, and MySQL."""

    name = "mysql"

    def column_key(self, name: str) -> Any:
        return name.lower()

    def text(self, text: str) -> Sql:
        """All but plain ASCII is written in hexadecimal, which no setting of the client changes."""
        if re.fullmatch(r"[ -\[\]-~]*", text):
            return exp.Literal.string(text)
        return remarked(self._hexadecimal(text), repr(text))

    def _hexadecimal(self, text: str) -> Sql:
        digits = exp.HexString(this=text.encode().hex())
        return exp.Introducer(this="_utf8mb4", expression=digits)

    def joined(self, *texts: Any) -> Sql:
        return call("CONCAT", *texts)

    def as_text(self, cell: Sql) -> Sql:
        unicode = exp.var("CHAR CHARACTER SET utf8mb4")
        return collated(exp.Cast(this=cell.copy(), to=unicode), "utf8mb4_bin")

    def length(self, text: Sql) -> Sql:
        return call("CHAR_LENGTH", text)

    def exactly(self, text: Sql) -> Sql:
        return cast(text, "BINARY")

    def lower(self, text: Sql) -> Sql:
        """The text in lower case, where a capital İ keeps its dot as in Python's case folding."""
        dotted = call("REPLACE", text, self._hexadecimal("İ"), self._hexadecimal("i\u0307"))
        return call("LOWER", dotted)

    def single_spaced(self, text: Sql) -> Sql:
        return call("REGEXP_REPLACE", text, self._pattern(r"[ \t\r\n\xa0]+"), " ")

    def without_leading(self, text: Sql, characters: str) -> Sql:
        return call("REGEXP_REPLACE", text, f"^[{characters}]+", "")

    def _pattern(self, regex: str) -> Sql:
        """A regular expression as SQL, with no backslash in any literal.

        What a backslash in a literal means depends on a setting. So each is written as ~, and
        REPLACE puts it back.
        """
        if "\\" not in regex:
            return exp.Literal.string(regex)
        return call("REPLACE", regex.replace("\\", "~"), "~", self._hexadecimal("\\"))

    def _finds(self, text: Sql, regex: str) -> Sql:
        """Whether the expression matches somewhere. MariaDB has no REGEXP_LIKE to say so."""
        return call("REGEXP_INSTR", text, self._pattern(regex)) > 0

    def stored_number(self, cell: Sql) -> Sql:
        """The cell as a float if it is stored as a number, and otherwise NULL.

        CHARSET gives "binary" for a number. It does so for a date too, so the cell's text must also
        be a number.
        """
        is_numeric = call("CHARSET", cell).eq("binary") & self.is_number(self.as_text(cell))
        return case([(is_numeric, cast(cell, "DOUBLE"))])

    def days_since_1970(self, day: Sql) -> Sql:
        return call("DATEDIFF", day, "1970-01-01")

    def after_steps(self, steps: Steps, result: Sql) -> Sql:
        """One subquery that takes the steps in order and gives the result.

        Each step is a JSON_TABLE, since in MariaDB no other inner table sees the outer row.
        """
        first, *others = [self._table(step, f"step{k}") for k, step in enumerate(steps, 1)]
        query = exp.select(result, copy=False).from_(first, copy=False)
        query.set("joins", [exp.Join(this=table) for table in others])
        afresh = remarked(call("RAND") >= 0, "Always true. It keeps results from being cached.")
        return query.where(afresh, copy=False).subquery(copy=False)

    def _table(self, step: Sequence[Named], alias: str) -> Sql:
        """A table of one row, which holds the step's values."""
        columns = []
        for place, (name, _, is_text) in enumerate(step):
            kind = "LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin" if is_text else "DOUBLE"
            columns.append(f"  {name} {kind} PATH '$[{place}]'")
        layout = exp.var("\n".join(["'$' COLUMNS (", ",\n".join(columns), ")"]))
        table = call("JSON_TABLE", call("JSON_ARRAY", *(named.value for named in step)), layout)
        return exp.Table(this=table, alias=exp.TableAlias(this=exp.to_identifier(alias)))


ENGINES = {engine.name: engine for engine in (Sqlite(), DuckDb(), Postgres(), MySql())}
