"""The best tree on finite features that interact."""

from rdbounds.cells.recursion import best_joint, joint_lattice

__all__ = ["best_joint", "joint_lattice"]
