"""Ceilings for correlated features and for interactions, whose cells have no closed form.

Trees are grown on noise-free draws, pruned by their risk on those, and have their cuts refined.
Other draws then measure them: see "A ceiling on draws" in docs/proofs/exact-risk.md.

A `Tally` is a set of draws sorted into a tree's nodes. Its `cells()` are the estimates that they
give of each node's mass and of the moments of f there.
"""

from collections.abc import Iterator

import numpy as np

from rdbounds._core import Array
from rdbounds.ceilings.candidate import Candidate
from rdbounds.ceilings.drawn.at_jumps import best_at_jumps
from rdbounds.ceilings.drawn.columns import LEAST_DRAWS, Column, columns_of
from rdbounds.ceilings.drawn.flat_pieces import tree_of_pieces
from rdbounds.ceilings.drawn.growing import Criterion, grow
from rdbounds.ceilings.drawn.lookahead import looked_ahead
from rdbounds.ceilings.pruning import best_subtree, within_budget
from rdbounds.ceilings.refining import refined
from rdbounds.cells.classes import one_leaf
from rdbounds.risk import Budget, Question, Tally, measuring_draws, risk_parts
from rdbounds.risk.sampling import GROWING, Draws, affordable, draws, first_growing_draws
from rdbounds.trees import LEAF, Tree, numbers

_DRAWS_PER_LEAF = 200
#: Up to this many leaves, the search that looks ahead competes too. Greedy growth does worse on
#: interactions, so there it competes further.
_SMALL = 64
_SMALL_WITH_INTERACTIONS = 512
_CRITERIA = (
    Criterion(own_effect=0.5, entropy_power=-0.2),
    Criterion(own_effect=0.0, entropy_power=0.5),
    Criterion(own_effect=0.9, entropy_power=0.0),
)


def search(question: Question, floor: float) -> Iterator[Candidate]:
    """One leaf, a greedy tree, f's own tree, and small trees that cut at jumps or look ahead."""
    model = question.model
    sample = first_growing_draws(model)
    columns = columns_of(model, sample)
    own_tree = tree_of_pieces(model, sample, columns)
    if own_tree and isinstance(question, Budget) and own_tree.n_leaves <= question.leaves:
        yield Candidate(refined(question, own_tree, sweeps=1), "grown")
        return

    greedy = _best_greedy(question, sample, columns, _CRITERIA[:1] if model.terms else _CRITERIA)

    n_draws = affordable(model, max(len(sample.f), _DRAWS_PER_LEAF * greedy.n_leaves))
    if n_draws > len(sample.f):
        larger = draws(model, n_draws, GROWING)
        greedy = _best_greedy(question, larger, columns_of(model, larger), _CRITERIA[:1])
    greedy = _without_doubtful_splits(question, greedy)

    note = None
    used_budget = isinstance(question, Budget) and greedy.n_leaves == question.leaves
    if greedy.n_leaves * 4 * LEAST_DRAWS > n_draws and not used_budget:
        note = "the best tree has more leaves than can be grown on draws"
    yield Candidate(one_leaf(model), "grown")

    if own_tree and not isinstance(question, Budget) and own_tree.n_leaves < greedy.n_leaves:
        yield Candidate(_without_doubtful_splits(question, own_tree), "grown")

    if isinstance(question, Budget):
        at_jumps = best_at_jumps(model, sample, columns, question.leaves)
        if at_jumps is not None:
            yield Candidate(at_jumps, "grown")

    tree = greedy
    small = _SMALL_WITH_INTERACTIONS if model.terms else _SMALL
    if greedy.n_leaves <= small and model.variance and columns:
        yield Candidate(greedy, "grown")
        if isinstance(question, Budget):
            leaves = question.leaves
        else:
            leaves = max(_SMALL, greedy.n_leaves * 3 // 2)
        tree = looked_ahead(question, sample, columns, min(leaves, small))
        tree = best_subtree(question, tree, Tally.of(model, tree, sample).cells())
    # Both searches can already cut at the jumps of f, so one sweep is enough.
    tree = refined(question, tree, sweeps=1)
    yield Candidate(_without_doubtful_splits(question, tree), "grown", note=note)


def _best_greedy(
    question: Question, sample: Draws, columns: list[Column], criteria: tuple[Criterion, ...]
) -> Tree:
    """Grow and prune a tree by each criterion, and keep the best on these draws."""
    model = question.model
    trees: list[Tree] = []
    for criterion in criteria:
        tree = grow(question, sample, columns, criterion)
        cells = Tally.of(model, tree, sample).cells()
        if isinstance(question, Budget):
            trees += within_budget(question, tree, cells)
        else:
            trees.append(best_subtree(question, tree, cells))
        if trees[-1].n_leaves * _DRAWS_PER_LEAF > len(sample.f):
            # A tree this large will be grown again on more draws.
            break
    if len(trees) == 1:
        return trees[0]
    return best_on_draws(question, trees, sample)


def best_on_draws(question: Question, trees: list[Tree], sample: Draws) -> Tree:
    """The tree whose risk is least, as these draws estimate it."""

    def drawn_risk(tree: Tree) -> float:
        return risk_parts(question, Tally.of(question.model, tree, sample).cells()).sum()

    return min(trees, key=drawn_risk)


def _without_doubtful_splits(question: Question, tree: Tree) -> Tree:
    """The tree without the splits whose children the measuring draws cannot show permissible."""
    while question.min_leaf and tree.n_leaves > 1:
        tally = Tally.of(question.model, tree, measuring_draws(question.model, tree.n_leaves))
        masses = tally.least_masses()[tally.children]
        failed = masses.min(axis=0) < question.least_mass
        if not failed.any():
            break
        larger_child = np.where(masses[0] > masses[1], tree.left, tree.right)
        tree = _without_splits(tree, failed, larger_child)
    return tree


def _without_splits(tree: Tree, dropped: Array, heir: Array) -> Tree:
    """The tree in which each `dropped` split gives its place to its child `heir`."""
    # The node that ends up in each split's place. The last entry stands for a leaf.
    successor = np.append(np.arange(len(dropped)), LEAF)
    for layer in reversed(tree.layers):
        successor[layer] = np.where(dropped[layer], successor[heir[layer]], layer)
    left = successor[tree.left]
    right = successor[tree.right]

    reached = np.zeros(len(successor), dtype=bool)
    reached[successor[0]] = True
    for layer in tree.layers:
        live = layer[reached[layer]]
        reached[left[live]] = True
        reached[right[live]] = True
    kept = reached[:-1]
    number = numbers(kept)
    return tree.with_splits(
        tree.feature[kept], tree.threshold[kept], number[left[kept]], number[right[kept]]
    )
