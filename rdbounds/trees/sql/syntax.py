"""Short ways to build the nodes of a sqlglot expression."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlglot import exp

from rdbounds._core import printable

#: A node of sqlglot's syntax tree. Its operators build SQL: `a & b` is AND, and `a <= 3` compares.
Sql = Any


class Named(NamedTuple):
    """A value that one step of the expression computes, for later steps to use by name."""

    name: str
    value: Sql
    is_text: bool


def call(function: str, *arguments: Any) -> Sql:
    """A call of the function with exactly this name. Plain numbers and texts become literals."""
    return exp.Anonymous(this=function, expressions=[exp.convert(a, copy=True) for a in arguments])


def case(choices: Iterable[tuple[Sql, Any]], otherwise: Any = None) -> Sql:
    """A CASE from pairs of a condition and its result."""
    whens = [exp.If(this=test, true=exp.convert(result)) for test, result in choices]
    if not whens:
        return exp.convert(otherwise)
    default = None if otherwise is None else exp.convert(otherwise)
    return exp.Case(ifs=whens, default=default)


def numeral(digits: str) -> Sql:
    """A number with exactly these digits. sqlglot's own builder would respell a negative one."""
    return exp.Literal(this=digits, is_string=False)


def cast(value: Sql, kind: str) -> Sql:
    return exp.Cast(this=value.copy(), to=exp.DataType.build(kind))


def collated(text: Sql, collation: str) -> Sql:
    return exp.Collate(this=text, expression=exp.var(collation))


def is_null(value: Sql) -> Sql:
    return value.is_(exp.null())


def has_value(value: Sql) -> Sql:
    return is_null(value).not_()


def remarked(node: Sql, remark: str) -> Sql:
    """The node with a comment after it. No user's text in the remark can end the comment."""
    node.comments = [re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)", " ", printable(remark))]
    return node
