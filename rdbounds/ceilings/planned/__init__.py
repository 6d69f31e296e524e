"""Trees that finish cutting one feature before they start the next, from strongest to weakest.

The rest of such a tree depends on a cell only through its rarity t = −log(mass). So the cost of
finishing a cell can be tabulated on a grid of rarities, from the last feature back to the first.
The folder uses these words.

- A *cost* is a part of the risk, for each unit of a cell's mass. It is divided by a guess at the
  whole risk, so that it is near 1.
- The *future* of a feature is the table of the least cost of all that follows it: the later
  features, and then the leaves.
- *Pieces* are the intervals into which one feature is cut in one cell. Pieces of one *kind* have
  the same mass, and so can share the subtree that follows.
- A *cutter* chooses one feature's pieces. It *plans* at the points of the grid, given the future,
  and later *chooses* for the cells that really occur, whose rarities lie between those points.
- The *style* says which cutter the continuous features get.

`cutter` declares what a cutter does, and `even`, `binned` and `halving` are the three cutters.
`staged` builds one tree with them, and `plans` tries several styles.
"""
