"""The commands `boolean`, `linear` and `additive`, which differ in how they describe a model."""

from typing import Any

import click

from rdbounds.cli import model_options
from rdbounds.cli.model_options import BETA_KEYS, beta_options, coefficients
from rdbounds.cli.options import NUMBERS, ListCommand, refuse
from rdbounds.cli.questions import BRACKET_KEYS, answer, check_questions, question_options
from rdbounds.models import SlopeModel

#: The options that describe the box on which slopes are bounded.
_BOX_KEYS = ("q_min", "volume")


@click.command(
    cls=ListCommand, short_help="Bracket the best tree for a linear model on 0/1 features."
)
@beta_options
@click.option(
    "--pi", type=NUMBERS, help="P(feature = 1): one number or one per feature.  [default: 0.5]"
)
@model_options.joint_options
@question_options
def boolean(pi: list[float] | None, **given: Any) -> None:
    """Bracket the best tree's risk for f(x) = sum of beta_j x_j on 0/1 features.

    Each of --n, --target-risk, --leaves and --depth asks its own question. Give at least one.

    \b
    Examples:
      rdbounds boolean --beta 1,0.5,0.25 --n 1000
      rdbounds boolean --profile power:1 --d 20 --depth 1:6 --plot risk.png
    """
    check_questions(given)
    answer(model_options.boolean_model(coefficients(given), pi, given), given)


@click.command(
    cls=ListCommand, short_help="Bracket the best tree for a linear model on continuous features."
)
@beta_options
@model_options.marginal_option
@model_options.joint_options
@question_options
def linear(marginal: str | None, **given: Any) -> None:
    """Bracket the best tree's risk for f(x) = sum of beta_j x_j on continuous features.

    Each of --n, --target-risk, --leaves and --depth asks its own question. Give at least one.

    \b
    Examples:
      rdbounds linear --profile sparse:10 --d 50 --sigma2 0.01 --n 100:1e6
      rdbounds linear --beta 1 -0.5 --marginal norm --target-risk 5%
      rdbounds linear --beta 1,1,0.5 --leaves 4,8,16 --plot risk.png
    """
    check_questions(given)
    answer(model_options.linear_model(coefficients(given), marginal, given), given)


@click.command(
    cls=ListCommand, short_help="Bracket the best tree for a model file or a named model."
)
@model_options.model_option
@beta_options
@click.option(
    "--q-min",
    type=float,
    help="Without --model: the features' least density on the box.  [default: 1]",
)
@click.option("--volume", type=float, help="Without --model: the volume of the box.  [default: 1]")
@question_options
def additive(**given: Any) -> None:
    """Bracket the best tree's risk for the model that --model gives, which may have interactions.

    Each of --n, --target-risk, --leaves and --depth asks its own question. Give at least one.

    Coefficients in place of --model are read as lower bounds on the slopes of an additive f, within
    a box in the unit cube. They give the published bounds of Theorems C.1 and 5.1 and no bracket,
    and the features may then be dependent.

    \b
    Examples:
      rdbounds additive --model examples/model.toml --n 1000
      rdbounds additive --model friedman1 --depth 3 --rules 3
      rdbounds additive --beta 1,0.5 --q-min 0.5 --volume 0.8 --n 1000
    """
    check_questions(given)
    if given["model"] is None:
        answer(_slope_model(given), given)
    else:
        refuse(given, (*BETA_KEYS, *_BOX_KEYS), "cannot go with --model")
        answer(model_options.named_model(given["model"]), given)


def _slope_model(given: dict[str, Any]) -> SlopeModel:
    """The lower bounds on slopes that the coefficients stand for, on the box that is given."""
    if all(given[key] is None for key in BETA_KEYS):
        raise click.UsageError(
            "give --model, or lower bounds on the slopes with --beta, --beta-file or --profile"
        )
    refuse(given, BRACKET_KEYS, "needs --model: bounds on the slopes give no bracket")
    box = {key: given[key] for key in _BOX_KEYS if given[key] is not None}
    return SlopeModel(coefficients(given), **box)
