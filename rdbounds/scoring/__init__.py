"""A saved tree on new rows that hold its target: its error, and the leaves that have moved."""
