"""The options that describe a model, shared by the commands, and the models that they give."""

import os
import re
from pathlib import Path
from typing import Any

import click

from rdbounds._core import Array, InputError, checks
from rdbounds.cli.options import (
    COUNT,
    FILE,
    NUMBERS,
    options,
    real,
    refuse,
    warn_in_one_line,
    words,
)
from rdbounds.data.beta_file import read_beta
from rdbounds.data.matrix_file import read_matrix
from rdbounds.features import marginals
from rdbounds.models import (
    BENCHMARK_MODELS,
    BooleanModel,
    FullModel,
    Interaction,
    InteractionModel,
    LinearModel,
    benchmark_model,
    components_of,
    load_model,
    profiles,
)
from rdbounds.models.correlation import PATTERNS, patterned

#: The features of a --product, as 1,2 or x1*x2.
_FACTORS = re.compile(r"\s*x?\d{1,9}(\s*[,*]\s*x?\d{1,9})+\s*", re.IGNORECASE)
#: A law's name and then its arguments, as beta:2,5 or norm(scale=3). Every text matches.
_LAW = re.compile(r"\s*(?P<name>\w*)\s*:?(?P<arguments>.*)", re.DOTALL)

#: The keys of `beta_options`.
BETA_KEYS = ("beta", "beta_file", "profile", "d", "norm")
beta_options = options(
    click.option("--beta", type=NUMBERS, help="The coefficients, as 1,-0.5,0.25 or 1 -0.5 0.25."),
    click.option(
        "--beta-file",
        type=click.File("rb"),
        help="A file with one row or column of coefficients, or - for standard input.",
    ),
    click.option(
        "--profile",
        metavar="KIND:VALUE",
        help="A pattern of coefficients: power:1, geometric:0.5 or sparse:10.",
    ),
    click.option("--d", type=COUNT, help="The number of features of a --profile."),
    click.option("--norm", type=float, help="Rescale a --profile to this Euclidean norm."),
)
model_option = click.option(
    "--model",
    type=FILE,
    metavar="FILE|NAME",
    help=f"A TOML model file, or one of {', '.join(BENCHMARK_MODELS)}.",
)
marginal_option = click.option(
    "--marginal",
    metavar="NAME[:ARGS]",
    help="The features' scipy.stats distribution, as norm, expon or beta:2,5.  "
    "[default: uniform on 0 to 1]",
)
joint_options = options(
    click.option(
        "--correlation",
        metavar="KIND:VALUE|FILE",
        help="Join the features by a Gaussian copula: chain:0.5 for 0.5^|i-j|, equal:0.5, or a "
        "file with the matrix.",
    ),
    click.option(
        "--product",
        metavar="I,J:C",
        multiple=True,
        help="Add an interaction: 1,2:0.5 adds 0.5*x1*x2. Repeatable.",
    ),
)
sigma2_option = click.option(
    "--sigma2",
    type=float,
    metavar="VARIANCE",
    help="The noise variance.  [default: a model file's own, or else 1]",
)


def named_model(path: Path) -> FullModel:
    """The model in this file, or the benchmark model of this name if there is no such file."""
    if path.exists():
        return load_model(path)
    if str(path) in BENCHMARK_MODELS:
        return benchmark_model(str(path))
    rule = f"must be an existing file, or one of {', '.join(BENCHMARK_MODELS)}"
    raise InputError("--model", f"{rule}; got {str(path)!r}")


def boolean_model(beta: Array, pi: list[float] | None, given: dict[str, Any]) -> FullModel:
    """The linear model on 0/1 features, with the correlation or the products that are given."""
    chances = pi or [0.5]
    chance = chances[0] if len(chances) == 1 else chances
    model = BooleanModel(beta, chance, correlation=_correlation(given, len(beta)))
    return _with_products(model, given["product"])


def linear_model(beta: Array, marginal: str | None, given: dict[str, Any]) -> FullModel:
    """The linear model on continuous features, with the correlation or products that are given."""
    law = None if marginal is None else _marginal(marginal)
    model = LinearModel(beta, law, correlation=_correlation(given, len(beta)))
    return _with_products(model, given["product"])


def coefficients(given: dict[str, Any]) -> Array:
    """The coefficients that `beta_options` describe."""
    source = _source_of_coefficients(given)
    if source == "--profile":
        return _profile(given["profile"], given["d"], given["norm"])
    refuse(given, ("d", "norm"), f"goes with --profile, not with {source}")
    if source == "--beta":
        return checks.vector("beta", given["beta"])
    return read_beta(given["beta_file"], warn_in_one_line)


def _source_of_coefficients(given: dict[str, Any]) -> str:
    """The one option that gives the coefficients."""
    sources = {"--beta": "beta", "--beta-file": "beta_file", "--profile": "profile"}
    flags = [flag for flag, key in sources.items() if given[key] is not None]
    if len(flags) == 1:
        return flags[0]
    message = "give the coefficients with exactly one of --beta, --beta-file and --profile"
    if flags:
        message += f"; got {' and '.join(flags)}"
    raise click.UsageError(message)


def _profile(text: str, d: int | None, norm: float | None) -> Array:
    """The `d` coefficients of a pattern such as power:1."""
    kind, _, value = text.lower().partition(":")
    if kind not in profiles.__all__ or not value:
        rule = "must be power:RATE, geometric:RATIO or sparse:COUNT"
        raise InputError("--profile", f"{rule}; got {text!r}")
    if d is None:
        raise click.UsageError("--profile needs --d, the number of features")
    parameter = real("--profile", value)
    try:
        return getattr(profiles, kind)(d, parameter, norm=norm)
    except InputError as error:
        if error.argument in ("d", "norm"):
            raise
        raise InputError("--profile", f"{text}: its value {error.complaint}") from None


def _correlation(given: dict[str, Any], d: int) -> Any:
    """The copula's matrix for `d` features, from a pattern or a file, or None if there is none."""
    text = given["correlation"]
    if text is None:
        return None
    if given["product"]:
        reason = "interactions need independent features"
        raise click.UsageError(f"--product cannot go with --correlation: {reason}")
    kind, _, value = (part.strip() for part in text.lower().partition(":"))
    if kind in PATTERNS and value:
        return patterned(kind, real("correlation", value), d)
    if not os.path.exists(text):
        rule = "must be chain:RHO, equal:RHO or an existing file"
        raise InputError("correlation", f"{rule}; got {text!r}")
    return read_matrix(Path(text))


def _with_products(
    model: BooleanModel | LinearModel, products: tuple[str, ...] | None
) -> FullModel:
    """The model with the interactions that --product adds, if there are any."""
    if not products:
        return model
    terms = [_product(text, model.d) for text in products]
    return InteractionModel(components_of(model), terms)


def _product(text: str, d: int) -> Interaction:
    """The term that a text such as 1,2:0.5 stands for, where the features count from 1 to `d`."""
    factors, _, coefficient = text.partition(":")
    features = []
    if _FACTORS.fullmatch(factors):
        features = [int(digits) - 1 for digits in re.findall(r"\d+", factors)]
    in_range = all(0 <= feature < d for feature in features)
    if not (features and in_range and coefficient.strip()):
        rule = f"must be two or more features from 1 to {d:,} and then a coefficient, as 1,2:0.5"
        raise InputError("--product", f"{rule}; got {text!r}")
    (checked,) = checks.vector("--product", real("--product", coefficient))
    return Interaction(checked, features)


def _marginal(text: str) -> Any:
    """The law that a text such as beta:2,5 or norm(scale=3) names."""
    name, arguments = _LAW.findall(text)[0]
    entries = words("marginal", arguments) if arguments.strip("() ") else []
    positional = []
    keywords = {}
    for entry in entries:
        keyword, _, value = entry.rpartition("=")
        if keyword:
            keywords[keyword] = real("marginal", value)
        else:
            positional.append(real("marginal", value))
    return marginals.named(name, positional, keywords)
