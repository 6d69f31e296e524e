"""Searches on the exact moments of an additive model, whose features are divided into fine bins.

`edges` lays the bins of all the features end to end. In this folder, an *edge* or a *cut* is a
position in that list, `low` and `high` are the edges that bound a cell, and a *column* is a
feature's position among those listed. `population` grows a tree, `reordering` improves on the order
of its cuts, and `polishing` moves them.
"""
