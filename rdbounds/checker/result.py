"""The result of a check, which holds only plain numbers and text."""

import math
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class Verdict:
    """What a file proves: `lower` ≤ the least excess risk ≤ `upper`, whatever it claims.

    An end that has no proof is 0 or infinity.
    """

    lower: float
    upper: float
    lower_method: str
    #: The file's `leaves`, or its `n`, `sigma2`, `empty_leaf` and `min_leaf`.
    question: dict[str, Any]
    #: For each published bound in the file, a number that its formula reaches.
    published: dict[str, float]
    #: The claims that were not proved, with the reasons.
    failures: tuple[str, ...]
    claimed_lower: float
    claimed_upper: float
    #: The best floor that rdbounds found, and its method. Neither is checked.
    reported_lower: float
    reported_method: str
    sha256: str
    #: What was proved, in words.
    statement: str = ""

    @property
    def holds(self) -> bool:
        """Whether every claim of the file is proved."""
        return not self.failures

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them, with None for a ceiling of infinity."""
        fields = {"holds": self.holds, **asdict(self)}
        fields["failures"] = list(self.failures)
        if self.upper == math.inf:
            fields["upper"] = None
        return fields

    def __repr__(self) -> str:
        return self.statement
