"""From a table's rows to one small tree."""
