"""The spaces of cells that floors and ceilings both search.

`axes` lists the cells that cuts can make on one feature, and `lattice` combines those across the
features. `recursion`, `joint` and `fair_bits` find the best tree on such cells, and `depth_search`
the best tree of a given depth. `runs` finds the cheapest partition of a single feature.
"""
