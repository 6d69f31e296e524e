"""SQL that reads a cell of numbers, dates, times or yes/no into the value that the splits see.

Each function gives NULL for a gap, and `UNREADABLE` unless it is sure to agree with `predict`.

A `Cell` stands for one column in the current row. A `Reading` is the tree's record of how that
column was read when the tree was fitted.
"""

from collections.abc import Iterable

from rdbounds.data.cells import NO_NUMBER, NOTHING
from rdbounds.data.codes import gap_numbers
from rdbounds.data.interpret import YES_NO
from rdbounds.data.names import fold
from rdbounds.data.reading import Reading
from rdbounds.data.spelling import MISSING
from rdbounds.trees.sql.steps import UNREADABLE, Cell
from rdbounds.trees.sql.syntax import Sql, call, case, cast

_INFINITIES = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")]
_MONTH = "[12][0-9][0-9][0-9]-[01][0-9]"
_DAY = f"{_MONTH}-[0-3][0-9]"
_MINUTE = "[0-9][0-9]:[0-5][0-9]"
_SECOND = f"{_MINUTE}:[0-5][0-9]"
_OFFSET = "[-+][01][0-9]"
_CLOCK_CHARACTERS = "0123456789:."
_MICROSECONDS_A_DAY = 86_400e6


def strict_number(cell: Cell) -> Sql:
    """A plain number, for a tree that was not fitted to a table and so has no rule for gaps."""
    return _or_unreadable(cell, cell.number_from(cell.text))


def number(cell: Cell, reading: Reading) -> Sql:
    """A number, which may be written with the fitted table's unit and marks."""
    engine = cell.engine
    value = cell.number_from(_digits(cell, reading))
    choices = [
        (cell.is_among([word]), engine.number(meant)) for word, meant in reading.aliases.items()
    ]
    choices.append((_is_gap(cell, reading, _INFINITIES), None))
    codes = gap_numbers(reading)
    if codes:
        value = cell.named_number("number", value)
        choices.append((value.isin(*map(engine.number, codes)), None))
    return case(choices, _or_unreadable(cell, value))


def _digits(cell: Cell, reading: Reading) -> Sql:
    """The cell's text with no unit, with a decimal point, and with no marks between thousands."""
    text = cell.text
    if any(reading.unit):
        text = cell.named_text("amount", cell.engine.lower(_without_unit(cell, reading)))
    if reading.decimal == ",":
        # The marks change places by way of a capital, which a text in lower case cannot hold.
        parked = call("REPLACE", text, ".", "P")
        swapped = call("REPLACE", call("REPLACE", parked, ",", "."), "P", ",")
        text = cell.named_text("pointed", swapped)
    if reading.decimal is not None:
        ungrouped = call("REPLACE", text, ",", "")
        text = cell.named_text(
            "digits", case([(cell.engine.is_grouped_number(text), ungrouped)], text)
        )
    return text


def _without_unit(cell: Cell, reading: Reading) -> Sql:
    """The cell's text less its unit, whose case counts. A minus may come before a currency."""
    engine = cell.engine
    written = call("TRIM", cell.spelling)
    unit = "".join(reading.unit)
    sign = engine.text(unit)
    if reading.unit[0]:
        amount = call("TRIM", call("SUBSTR", written, len(unit) + 1))
        debt = engine.joined("-", call("TRIM", call("SUBSTR", written, len(unit) + 2)))
        choices = [
            (call("SUBSTR", written, 1, len(unit)).eq(sign), amount),
            (call("SUBSTR", written, 1, len(unit) + 1).eq(engine.text(f"-{unit}")), debt),
        ]
        return case(choices, cell.text)
    amount = call("SUBSTR", written, 1, call("ABS", engine.length(written) - len(unit)))
    ending = call("SUBSTR", written, engine.length(amount) + 1)
    return case([(ending.eq(sign), call("TRIM", amount))], cell.text)


def yes_or_no(cell: Cell, reading: Reading) -> Sql:
    """1 for yes and 0 for no."""
    choices: list[tuple[Sql, int | None]] = [(_is_gap(cell, reading), None)]
    for truth in (0, 1):
        words = [word for word, meant in YES_NO.items() if meant == truth]
        choices.append((cell.is_among(words) | cell.stored_number.eq(truth), truth))
    return case(choices, cell.engine.number(UNREADABLE))


def time(cell: Cell, reading: Reading) -> Sql:
    """The hours in a time such as 9:30, 10:30:15 or 10:30:15.25."""
    engine = cell.engine
    has_short_hour = engine.has_shape(cell.text, "[0-9]:*")
    padded = case([(has_short_hour, engine.joined("0", cell.text))], cell.text)
    clock = cell.named_text("clock", padded)
    hours = case([(_is_clock(cell, clock), engine.quotient(_seconds(cell, clock), 3600.0))])
    return case([(_is_gap(cell, reading), None)], _or_unreadable(cell, hours))


def date(cell: Cell, reading: Reading) -> Sql:
    """The days since 1970 of an ISO month, day or moment, in UTC if it has an offset."""
    engine = cell.engine
    text = cell.text
    day = call("SUBSTR", engine.joined(text, "-01"), 1, len("2024-03-15"))
    after_day = call("SUBSTR", text, len("2024-03-15T") + 1)
    zone = cell.named_text("zone", engine.without_leading(after_day, _CLOCK_CHARACTERS))
    clock_length = engine.length(after_day) - engine.length(zone)
    clock = cell.named_text("clock", call("SUBSTR", after_day, 1, clock_length))
    offset = cell.named_number("offset", _offset_seconds(cell, call("TRIM", zone)))

    # Whole microseconds add up exactly, so the only rounding is the one that `predict` makes.
    midnight = engine.days_since_1970(day) * engine.number(_MICROSECONDS_A_DAY)
    since_midnight = call("ROUND", (_seconds(cell, clock) - offset) * 1_000_000)
    is_moment = (
        engine.has_shape(text, f"{_DAY}[ t]*")
        & _is_clock(cell, clock)
        & engine.has_shape(clock, "[01]*", "2[0-3]*")
    )
    days = case(
        [
            (engine.has_shape(text, _MONTH, _DAY), engine.days_since_1970(day)),
            (is_moment, engine.quotient(midnight + since_midnight, _MICROSECONDS_A_DAY)),
        ]
    )
    return case([(_is_gap(cell, reading), None)], _or_unreadable(cell, days))


def _offset_seconds(cell: Cell, zone: Sql) -> Sql:
    """How far a zone such as Z, +02, +0530 or -05:00 is ahead of UTC, or NULL for other text."""
    engine = cell.engine
    digits = call("REPLACE", zone, ":", "")
    size = _field(cell, digits, 2, 2) * 3600 + _field(cell, digits, 4, 2) * 60
    direction = case([(call("SUBSTR", zone, 1, 1).eq("-"), -1)], 1)
    is_offset = engine.has_shape(zone, _OFFSET, f"{_OFFSET}[0-5][0-9]", f"{_OFFSET}:[0-5][0-9]")
    return case([(zone.isin("", "z", "utc", "gmt"), 0), (is_offset, direction * size)])


def _is_clock(cell: Cell, clock: Sql) -> Sql:
    """Whether the text is HH:MM or HH:MM:SS, perhaps with decimals."""
    has_clock_start = cell.engine.has_shape(clock, _MINUTE, _SECOND, f"{_SECOND}[.][0-9]*")
    return has_clock_start & cell.engine.has_shape(clock, "*[.]*[^0-9]*").not_()


def _seconds(cell: Cell, clock: Sql) -> Sql:
    """The seconds since midnight of a text for which `_is_clock` holds."""
    minutes = _field(cell, clock, 1, 2) * 60 + _field(cell, clock, 4, 2)
    return minutes * 60 + _field(cell, clock, 7)


def _field(cell: Cell, text: Sql, *place: int) -> Sql:
    """The number at a start and length in the text, or 0 if the text ends before it."""
    return cast(cell.engine.joined("0", call("SUBSTR", text, *place)), "DOUBLE")


def _is_gap(cell: Cell, reading: Reading, more: Iterable[str] = ()) -> Sql:
    """Whether the cell is a word for a missing value: a usual one, the column's own, or `more`."""
    words = [*MISSING, *NO_NUMBER, *NOTHING, *reading.missing, *more]
    return cell.is_among([*words, *map(fold, words)])


def _or_unreadable(cell: Cell, value: Sql) -> Sql:
    return call("COALESCE", value, cell.engine.number(UNREADABLE))
