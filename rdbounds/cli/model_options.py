"""The options that describe a model, shared by the commands."""

import os
import re
from pathlib import Path
from typing import Any

import click

from rdbounds._core import Array, InputError, checks
from rdbounds.cli.options import COUNT, NUMBERS, options, real, words
from rdbounds.data.beta_file import read_beta
from rdbounds.data.matrix_file import read_matrix
from rdbounds.features import marginals
from rdbounds.models import (
    BooleanModel,
    FullModel,
    Interaction,
    InteractionModel,
    LinearModel,
    components_of,
    profiles,
)
from rdbounds.models.correlation import PATTERNS, patterned

BETA_KEYS = ("beta", "beta_file", "profile", "d", "norm")
beta_options = options(
    click.option("--beta", type=NUMBERS, help="The coefficients, as 1,-0.5,0.25 or 1 -0.5 0.25."),
    click.option(
        "--beta-file",
        type=click.File("rb"),
        help="A file with one row or column of them; - for stdin.",
    ),
    click.option(
        "--profile", metavar="KIND:VALUE", help="Or a pattern: power:1, geometric:0.5 or sparse:10."
    ),
    click.option("--d", type=COUNT, help="The number of features of a --profile."),
    click.option("--norm", type=float, help="Rescale a --profile to this Euclidean norm."),
)
_LAW = "The features' scipy.stats distribution, as norm, expon or beta:2,5.  [default: uniform on 0 to 1]"
marginal_option = click.option("--marginal", metavar="NAME[:ARGS]", help=_LAW)
_COPULA = "Join the features by a Gaussian copula: chain:0.5 for 0.5^|i-j|, equal:0.5, or a file with the matrix."
_PRODUCT = "Add an interaction: 1,2:0.5 adds 0.5*x1*x2. Repeat it for more."
joint_options = options(
    click.option("--correlation", metavar="KIND:VALUE|FILE", help=_COPULA),
    click.option("--product", metavar="I,J:C", multiple=True, help=_PRODUCT),
)
sigma2_option = click.option(
    "--sigma2", type=float, help="The noise variance.  [default: the model file's, else 1]"
)


def coefficients(given: dict[str, Any]) -> Array:
    """The coefficients that `beta_options` describe."""
    beta, beta_file, profile, d, norm = (given[key] for key in BETA_KEYS)
    sources = {"--beta": beta, "--beta-file": beta_file, "--profile": profile}
    flags = [flag for flag, value in sources.items() if value is not None]
    if len(flags) != 1:
        got = f"; got {' and '.join(flags)}" if flags else ""
        raise click.UsageError(
            f"give the coefficients with exactly one of --beta, --beta-file and --profile{got}"
        )
    if profile is not None:
        return _profile(profile, d, norm)
    if d is not None or norm is not None:
        raise click.UsageError(
            f"{'--norm' if d is None else '--d'} goes with --profile, not with {flags[0]}"
        )
    if beta_file is None:
        return checks.vector("beta", beta or [])
    return read_beta(beta_file, lambda warning: click.echo(f"Warning: {warning}", err=True))


def _profile(text: str, d: int | None, norm: float | None) -> Array:
    kind, _, value = text.lower().partition(":")
    if kind not in profiles.__all__ or not value:
        raise InputError(
            "--profile", f"must be power:RATE, geometric:RATIO or sparse:COUNT; got {text!r}"
        )
    if d is None:
        raise click.UsageError("--profile needs --d, the number of features")
    try:
        return getattr(profiles, kind)(d, real("value", value), norm=norm)
    except InputError as error:
        raise (
            error
            if error.argument in ("d", "norm")
            else InputError("--profile", f"{text}: {error}")
        ) from None


def _correlation(given: dict[str, Any], d: int) -> Any:
    if (text := given["correlation"]) is None:
        return None
    if given["product"]:
        raise click.UsageError(
            "--product cannot go with --correlation: interactions need independent features"
        )
    kind, _, value = (part.strip() for part in text.lower().partition(":"))
    if kind in PATTERNS and value:
        return patterned(kind, real("correlation", value.replace("−", "-")), d)
    if not os.path.exists(text):
        raise InputError(
            "correlation", f"must be chain:RHO, equal:RHO or an existing file; got {text!r}"
        )
    return read_matrix(Path(text))


def boolean_model(beta: Array, pi: list[float] | None, given: dict[str, Any]) -> FullModel:
    chance = 0.5 if pi is None else pi[0] if len(pi) == 1 else pi
    return _with_products(
        BooleanModel(beta, chance, correlation=_correlation(given, len(beta))), given["product"]
    )


def linear_model(beta: Array, marginal: str | None, given: dict[str, Any]) -> FullModel:
    law = None if marginal is None else _marginal(marginal)
    return _with_products(
        LinearModel(beta, law, correlation=_correlation(given, len(beta))), given["product"]
    )


def _with_products(
    model: BooleanModel | LinearModel, products: tuple[str, ...] | None
) -> FullModel:
    terms = []
    for text in products or ():
        listed, _, value = text.partition(":")
        found = re.fullmatch(r"\s*x?\d{1,9}(\s*[,*]\s*x?\d{1,9})+\s*", listed.lower())
        features = [int(j) - 1 for j in re.findall(r"\d+", listed)] if found else []
        if not (features and value.strip() and min(features) >= 0 and max(features) < model.d):
            rule = f"must be two or more features from 1 to {model.d:,} and then a coefficient, as 1,2:0.5"
            raise InputError("--product", f"{rule}; got {text!r}")
        terms.append(
            Interaction(
                checks.vector("--product", real("--product", value.replace("−", "-")))[0], features
            )
        )
    return InteractionModel(components_of(model), terms) if terms else model


def _marginal(marginal: str) -> Any:
    name, rest = re.fullmatch(r"\s*(\w*)\s*:?(.*)", marginal, re.DOTALL).groups()  # type: ignore[union-attr]
    entries = (
        [word.rpartition("=") for word in words("marginal", rest)] if rest.strip("() ") else []
    )
    numbers = [(key, real("marginal", value)) for key, _, value in entries]
    keywords = {key: value for key, value in numbers if key}
    return marginals.named(name, [value for key, value in numbers if not key], keywords)
