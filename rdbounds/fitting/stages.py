"""The stages of `fit` in their order. Each is a function from frozen records to a frozen record."""

from dataclasses import dataclass
from typing import Any

from rdbounds._core import listing
from rdbounds.data.notes import NoteKind
from rdbounds.distilling import Choice, Limits, Rows, choose_tree, final_training
from rdbounds.distilling.own_model import compared
from rdbounds.fitting.comparison import (
    Copies,
    Scores,
    copy_at_depth,
    curve,
    estimate_copies,
    learning,
    score_all,
)
from rdbounds.fitting.dependence import find_dependence
from rdbounds.fitting.depth_floor import DepthFloor, depth_floor
from rdbounds.fitting.description import Description, correlated_features, describe
from rdbounds.fitting.floors import BestModel, Floors, best_model
from rdbounds.fitting.honest_trees import score_honest_trees
from rdbounds.fitting.result import Doubt, Fit, Learning
from rdbounds.fitting.scores import Score
from rdbounds.fitting.small_trees import SmallTrees, cross_validate_trees, error_despite
from rdbounds.fitting.suspects import other_warnings
from rdbounds.fitting.validation import Validation, compare_models
from rdbounds.trees import Origin, Tree
from rdbounds.trees.optimal import MAX_SEARCH_DEPTH
from rdbounds.version import __version__

_COPIES = "Many rows are exact copies of others, so each was kept in one fold with its copies."
#: With more correlated features than this each floor is costly, so the curve has half the points.
_FEW_CORRELATED = 12


@dataclass(frozen=True)
class Cautions:
    """Reasons to doubt the scores, and the tree's error if the rows turned out to be related."""

    warnings: tuple[str, ...]
    doubt: Doubt | None


def run_stages(rows: Rows, limits: Limits, compare: Any) -> Fit:
    """Find the tree, score it beside the models, and ask whether a better tree exists."""
    yours, remarks = (None, []) if compare is None else compared(compare, rows, rows.folds())
    models = compare_models(rows)
    final = final_training(models)
    choice = choose_tree(models, final, limits)
    tree = choice.tree.tree()
    leaves = choice.tree.leaves
    description = describe(models, final)

    small = cross_validate_trees(models, choice, limits, _sizes(leaves, limits, description))
    honest = score_honest_trees(models, description.question)
    scores = score_all(models, small, honest, yours)
    cautions = _find_cautions(models, choice, limits)

    best = best_model(models, final, description)
    copies = estimate_copies(models, best, honest, scores, leaves)
    at_depth = _limits_of_depth(models, best, tree, small, scores, cautions, limits)
    return _assemble(
        models=models,
        limits=limits,
        tree=tree,
        leaves=leaves,
        scores=scores,
        copies=copies,
        at_depth=at_depth,
        description=description,
        cautions=cautions,
        notes=(*_notes(rows, tree), *remarks),
        learning=learning(models, honest),
    )


def _sizes(leaves: int, limits: Limits, description: Description) -> list[int]:
    """The numbers of leaves at which trees are compared: the user's, and powers of two."""
    costly = description.applies and correlated_features(description.model) > _FEW_CORRELATED
    powers = range(1, max(7, leaves.bit_length()) + 1, 2 if costly else 1)
    sizes = {2**power for power in powers}
    if limits.depth is not None:
        sizes = {size for size in sizes if size <= limits.leaves_within_depth}
    return sorted({leaves, *sizes})


def _find_cautions(models: Validation, choice: Choice, limits: Limits) -> Cautions:
    """Look for rows that are related, and for columns that make the scores mislead."""
    dependences = find_dependence(models)
    others = other_warnings(models, explained=[dependence.column for dependence in dependences])
    warnings = (*(dependence.warning for dependence in dependences), *others)
    doubt = error_despite(dependences[0], models, choice, limits) if dependences else None
    return Cautions(warnings, doubt)


def _limits_of_depth(
    models: Validation,
    best: BestModel,
    tree: Tree,
    small: SmallTrees,
    scores: Scores,
    cautions: Cautions,
    limits: Limits,
) -> dict[str, DepthFloor | Score]:
    """The floor for the user's depth and the estimate beside it, if that depth can be searched."""
    if limits.depth is None or limits.depth > MAX_SEARCH_DEPTH:
        return {}
    independent = models.rows.time is None and cautions.doubt is None
    held_out = models.held_out.squared(small.returned) if independent else None
    return {
        "depth_floor": depth_floor(models.rows, limits.depth, limits.effort, tree, held_out),
        "depth_copy": copy_at_depth(models, best, scores, limits.depth, limits.effort),
    }


def _notes(rows: Rows, tree: Tree) -> list[str]:
    """What was done to the table. Rare levels of columns that the tree ignores share one note."""
    used = {rows.data.columns[j].name for j in tree.features}
    merges = [note for note in rows.data.notes if note.kind is NoteKind.RARE_LEVELS]
    aside = [note for note in merges if note.column not in used]
    if len(aside) < 2:
        aside = []
    notes = [str(note) for note in rows.data.notes if note not in aside]
    if aside:
        names = listing([note.column for note in aside], name=repr)
        notes.append(f"Rare levels were merged in columns that the tree does not use: {names}.")
    if rows.group is not None and "group" not in rows.data.roles:
        notes.append(_COPIES)
    return notes


def _assemble(
    *,
    models: Validation,
    limits: Limits,
    tree: Tree,
    leaves: int,
    scores: Scores,
    copies: Copies,
    at_depth: dict[str, DepthFloor | Score],
    description: Description,
    cautions: Cautions,
    notes: tuple[str, ...],
    learning: Learning,
) -> Fit:
    """Gather the stages' records in the result, in the user's units."""
    rows = models.rows
    data = rows.data
    variance = rows.scale**2
    points, intervals = curve(scores, copies)
    own = scores.named["distilled"]
    origin = Origin(__version__, rows.seed, len(rows.y), own.rmse, own.rmse_low, own.rmse_high)
    return Fit(
        tree=tree.with_changes(origin=origin),
        scores={
            **scores.named,
            "cart_at_leaves": scores.cart[leaves],
            "floor": copies.honest,
            "leaf_floor": copies.by_leaves[leaves],
            **at_depth,
        },
        target=data.target,
        binary=data.binary,
        rows=len(rows.y),
        n=models.n,
        mean=rows.centre,
        variance=variance,
        sigma2=float(models.noise.mean()) * variance,
        reference=models.reference,
        leaves=leaves,
        depth=limits.depth,
        monotonic_cst={data.columns[j].name: way for j, way in limits.directions.items()},
        roles=data.roles,
        warnings=cautions.warnings,
        doubt=cautions.doubt,
        notes=notes,
        floors={
            "floor": _in_users_units(copies.honest_floors, variance),
            "leaf_floor": _in_users_units(copies.leaf_floors, variance),
        },
        by_leaves=tuple(points),
        intervals=tuple(intervals),
        more_rows=copies.more_rows,
        learning=learning,
        model=description.model,
        checks=description.checks,
    )


def _in_users_units(floors: Floors, variance: float) -> dict[str, float | None]:
    return {name: share and share * variance for name, share in floors.by_method.items()}
