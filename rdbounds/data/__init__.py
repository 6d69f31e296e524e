"""From what users bring, a file or a frame, to typed values.

Start reading at `table.py`. docs/reference/tables.md states the rules. A few words recur:

- A text is *folded* once it is in lower case with single spaces, as `names.fold` makes it.
- A table's *style* is how it is written, such as its separator, with the notes on it so far.
- An *amount* is a number with any unit, such as $1,200. A *moment* is a date or a time.
- To *reread* is to read new rows in the way that a tree's own table was read.
- A *code* is a number such as -999 that means "no value". But a field or variable `codes` may
  hold, as in pandas, each row's position among a column's distinct texts.
"""
