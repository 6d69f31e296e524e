"""What a method for a floor consists of: a proof, and a search for that proof's certificate.

The two are kept apart so that only the proof has to be trusted. A search may use any heuristic or
solver, and a proof may import no search.
"""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from rdbounds.risk import Coverage, Question

Asked = TypeVar("Asked", bound=Question)
Certificate = TypeVar("Certificate")
Asked_contra = TypeVar("Asked_contra", bound=Question, contravariant=True)
Certificate_contra = TypeVar("Certificate_contra", contravariant=True)


class Proof(Protocol[Asked_contra, Certificate_contra]):
    """A module that proves floors. A certificate is a named tuple of numbers and arrays."""

    @property
    def COVERS(self) -> Coverage:
        """The questions for which the proof is valid."""

    def declines(self, question: Asked_contra, /) -> str | None:
        """Why the proof does not cover the question or is too large for it, if that is so.

        Any reason but UNRELATED may reach the notes of the result.
        """

    def check(self, question: Asked_contra, certificate: Certificate_contra, /) -> float:
        """The floor that any finite certificate proves, or 0 for a question that is declined."""


class Method(NamedTuple, Generic[Asked, Certificate]):
    """A proof, its search, and when they are worth running."""

    #: The name that the result reports as its `lower_method`.
    name: str
    proof: Proof[Asked, Certificate]
    #: Given a question and a rough size of its risk, it returns a certificate or raises a
    #: SolverError. If the certificate has a `note`, that may reach the notes of the result.
    search: Callable[[Asked, float], Certificate]
    #: The method runs only while the ceiling is more than this many times the floor.
    worth: float = 1 + 1e-9
    slow: bool = False
    #: The methods that cannot beat this one, and are skipped once it has run.
    supersedes: tuple[Any, ...] = ()
    #: Whether it gives the best tree's own risk, so that no other method need run.
    final: bool = False


def no_search(question: Question, scale: float) -> tuple[()]:
    """The search for a proof that needs no certificate."""
    return ()
