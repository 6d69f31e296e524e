"""Trees of a limited depth: grown greedily, found by searching all trees, or cut from others."""

from collections.abc import Iterator

import numpy as np

from rdbounds.ceilings.candidate import Candidate, Declined
from rdbounds.ceilings.drawn.columns import columns_of
from rdbounds.ceilings.drawn.growing import Criterion, grow
from rdbounds.ceilings.greedy.edges import Edges
from rdbounds.ceilings.greedy.polishing import polished
from rdbounds.ceilings.on_draws import best_on_draws
from rdbounds.ceilings.pruning import can_prune
from rdbounds.ceilings.refining import refined
from rdbounds.cells import depth_search
from rdbounds.cells.classes import one_leaf
from rdbounds.cells.depth_rows import can_list, division_of
from rdbounds.models import Structure
from rdbounds.risk import UNRELATED, DepthLimit, risk_of
from rdbounds.risk.sampling import first_growing_draws
from rdbounds.trees import Tree, pruned, unshared

#: Splits are scored by their gain alone, and also partly by their own feature's effect.
_CRITERIA = (
    Criterion(own_effect=0.0, entropy_power=0.0),
    Criterion(own_effect=0.5, entropy_power=0.0),
)
_SWEEPS = 3


def grown(question: DepthLimit, floor: float) -> Iterator[Candidate]:
    """A single leaf, and the best greedy tree on draws."""
    model = question.model
    yield Candidate(one_leaf(model), "grown")
    sample = first_growing_draws(model)
    columns = columns_of(model, sample)
    if not columns:
        return
    trees = [grow(question, sample, columns, criterion) for criterion in _CRITERIA]
    yield Candidate(refined(question, _best_of(question, trees), sweeps=1), "grown")


def on_levels(question: DepthLimit, floor: float) -> Iterator[Candidate]:
    """The best tree from the search of all trees, on a table of every combination of levels.

    It applies only if the features have few enough levels for that table to be written out.
    """
    reason = depth_search.why_not_searched(question) if can_list(question.model) else UNRELATED
    if reason:
        raise Declined(reason)
    yield Candidate(depth_search.on_levels(question).tree, "searched", final=_is_whole(question))


def on_draws(question: DepthLimit, floor: float) -> Iterator[Candidate]:
    """The best of the trees from searching all trees on batches of draws, with better cuts."""
    reason = UNRELATED if can_list(question.model) else depth_search.why_not_searched(question)
    if reason:
        raise Declined(reason)
    trees = [batch.tree for batch in depth_search.on_draws(question)]
    tree = _best_of(question, trees)
    if question.model.structure is not Structure.INDEPENDENT:
        tree = refined(question, tree, _SWEEPS)
    elif not tree.subsets:
        tree = _best_of(question, [tree, polished(Edges.of(question), tree)])
    yield Candidate(tree, "searched", final=_is_whole(question))


def _is_whole(question: DepthLimit) -> bool:
    """Whether the search of all trees had every feature that matters, with none set aside."""
    return not len(division_of(question.model).set_aside)


def _best_of(question: DepthLimit, trees: list[Tree]) -> Tree:
    """The tree with the least bias.

    If the bias has no closed form, it is estimated on the draws for growing trees, so that the
    choice does not flatter the winner on the draws that measure it.
    """
    model = question.model
    if model.structure is Structure.INDEPENDENT:
        return min(trees, key=lambda tree: risk_of(question, tree).total)
    return best_on_draws(question, trees, first_growing_draws(model))


def cut_to_depth(tree: Tree, depth: int) -> Tree | None:
    """The tree without its splits below this depth, or None if it is too large to write out."""
    if tree.depth <= depth:
        return tree
    if not can_prune(tree):
        return None
    if not tree.subsets:
        tree = unshared(tree)
    keep = np.zeros(len(tree.left), dtype=bool)
    for layer in tree.layers[:depth]:
        keep[layer] = True
    return pruned(tree, keep)
