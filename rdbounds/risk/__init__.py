"""The question, the cost of a leaf and of a split, and a tree's risk."""
