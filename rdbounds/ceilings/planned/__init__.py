"""Trees that finish cutting one feature before they start the next, from strongest to weakest.

The rest of such a tree depends on a cell only through its rarity t = −log(mass). So the cost of
finishing a cell can be tabulated on a grid of rarities, from the last feature back to the first.
`cutter` declares that step, `even`, `binned` and `halving` carry it out, `staged` builds a tree
from it, and `plans` tries several styles.
"""
