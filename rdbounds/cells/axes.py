"""The axes of a lattice."""

from rdbounds.cells.lattice import RunAxis, SubsetAxis, WidthAxis

__all__ = ["RunAxis", "SubsetAxis", "WidthAxis"]
