"""What a search for a ceiling hands back."""

from typing import NamedTuple

from rdbounds.trees import Tree


class Candidate(NamedTuple):
    """A tree that a search proposes. Its risk is worked out by `methods.ceiling`."""

    tree: Tree
    #: The name that the result reports as its `upper_method`.
    method: str
    #: Whether no other search need run.
    final: bool = False
    #: The limit that held the search back, if one did.
    note: str | None = None


class Declined(Exception):
    """A search proposes no tree. The message says why, and reaches the result's notes."""
