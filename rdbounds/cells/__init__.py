"""The spaces of cells that floors and ceilings both search."""
