"""Options for commands that read a CSV file. Their names are the keywords of `data.table.read_table`."""

import click

from rdbounds.cli.options import options
from rdbounds.data.spelling import DATE_ORDERS

#: How the file is spelled.
spelling_options = options(
    click.option("--sep", metavar="CHAR", help="Field separator: one character, 'tab' or 'space'. [default: found]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="Decimal mark. [default: found]"),
    click.option("--header-row", type=int, metavar="ROW", help="Row of the column names, from 1. [default: found]"),
    click.option("--date-order", type=click.Choice(DATE_ORDERS), help="Day or month first. [default: found]"),
    click.option("--missing", multiple=True, metavar="TEXT", help="A text that means 'no value'. Repeatable."),
)
#: Collect them with `**reading` and call `read_table(path, **reading)`.
table_options = options(
    spelling_options,
    click.option("--categorical", multiple=True, metavar="COLUMN", help="Read this column as labels. Repeatable."),
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave this column out. Repeatable."),
)
