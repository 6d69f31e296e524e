"""What a ceiling method hands back."""

from typing import NamedTuple

from rdbounds.trees import Tree


class Candidate(NamedTuple):
    tree: Tree
    method: str
    #: Whether no other method need run.
    final: bool = False
    #: The limit that held the search back, if one did.
    note: str | None = None


class Declined(Exception):
    """Why a method proposes no tree. The reason reaches the notes."""
