"""The examples, the README and the core pages run as written, and the package works outside its checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner

import rdbounds as rd
from rdbounds.cli.main import cli

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


NUMBER = r"-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]?\d+)?"
BLOCK = re.compile(r"```(sh|python|text)\n(.*?)```", re.DOTALL)


def shows(output, shown):
    """Whether the output has these pieces in order, with the same words, and numbers within 2% or a last digit."""
    output, start = " ".join(re.sub("--+", "--", output).split()), 0
    for piece in filter(
        None, (" ".join(piece.split()) for piece in re.sub("--+", "--", shown).split("…\n"))
    ):
        pattern = re.compile(f"({NUMBER})".join(map(re.escape, re.split(NUMBER, piece))))
        close = (
            x
            for x in pattern.finditer(output, start)
            if all(map(near, x.groups(), re.findall(NUMBER, piece)))
        )
        if not (found := next(close, None)):
            return False
        start = found.end()
    return True


def near(found, shown):
    digit = 10.0 ** Decimal(shown.replace(",", "")).as_tuple().exponent * ("." in shown)
    return float(found.replace(",", "")) == pytest.approx(
        float(shown.replace(",", "")), rel=0.02, abs=1.01 * digit
    )


def test_output_is_compared_by_its_words_and_numbers():
    assert shows("a risk of 0.501\nand 8 leaves", "risk of 0.500\n…\n8 leaves")
    assert not any(
        shows("a risk of 0.501, 8 leaves", x) for x in ("risk of 0.52", "bias of 0.501", "9 leaves")
    )


def python(*arguments, cwd, **environment):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "MPLBACKEND": "Agg", **environment},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name
)
def test_examples(script, tmp_path):
    output = python(script, cwd=tmp_path)
    assert shows(
        output, (ROOT / "tests/data/examples" / f"{script.stem}.txt").read_text(encoding="utf-8")
    ), output


PAGES = [
    "README.md",
    "docs/tutorial.md",
    "docs/guide/fit.md",
    "docs/guide/trees.md",
    "docs/reference/api.md",
    "docs/reference/command-line.md",
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch, capsys):
    """Commands on the reader's own data.csv are passed over."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names, output = {}, ""
    for language, block in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        if language == "text":
            assert shows(output, block), output
        elif language == "python":
            exec(block, names)
            output = capsys.readouterr().out
        elif "data.csv" not in block:
            runs = [
                CliRunner().invoke(cli, shlex.split(command))
                for command in re.findall(r"rdbounds (.*)", block)
            ]
            output = "".join(run.output for run in runs)
            assert all(run.exit_code == 0 for run in runs), output


def test_links_lead_somewhere():
    pages = sorted((ROOT / "docs").rglob("*.md"))
    assert all(page.relative_to(ROOT).as_posix() in README for page in pages)
    for page in (ROOT / "README.md", *pages):
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.slow
def test_a_built_wheel_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "rdbounds", source / "rdbounds")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    program = "import rdbounds.cli.main as m; print(m.__file__); m.main('boolean --beta 1 --n 10'.split())"
    output = python("-c", program, cwd=tmp_path, PYTHONPATH=str(site))
    assert (
        str(site) in output
        and "Theorem B.5" in output
        and (site / "rdbounds" / "py.typed").exists()
    )


@pytest.mark.parametrize(
    "name", [*(name for name in rd.__all__ if name != "__version__"), *rd._ESTIMATORS]
)
def test_every_exported_name_has_an_example(name):
    """pytest runs the examples themselves, as doctests."""
    assert re.search(r"Examples\n *-+\n.*>>> ", getattr(rd, name).__doc__, re.DOTALL)


def test_the_citation_names_this_release():
    assert f"\nversion: {rd.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
