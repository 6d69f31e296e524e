"""How a method for a floor or for a ceiling declares the questions that it covers."""

from typing import NamedTuple

from rdbounds.models import Structure
from rdbounds.risk.question import RULES, Honest, Question

#: A method's reason for declining a question that it was not made for. It makes no note.
UNRELATED = "it answers another kind of question"


class Coverage(NamedTuple):
    """Some types of question, on models of some structures."""

    questions: tuple[type[Question], ...]
    structures: tuple[Structure, ...] = (Structure.INDEPENDENT,)
    #: For honest trees: the rules for empty leaves, and whether leaves of any size are covered.
    rules: tuple[str, ...] = RULES
    any_leaf: bool = False

    def includes(self, question: Question) -> bool:
        """Whether the question is one of these."""
        if not isinstance(question, self.questions):
            return False
        if question.model.structure not in self.structures:
            return False
        if isinstance(question, Honest):
            return question.rule in self.rules and (self.any_leaf or question.min_leaf > 0)
        return True

    def declines(self, question: Question) -> str | None:
        """UNRELATED, unless the question is one of these."""
        return None if self.includes(question) else UNRELATED
