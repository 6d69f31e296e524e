"""The examples and the main pages run as written, and the package works outside its checkout."""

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
DOCS = sorted((ROOT / "docs").rglob("*.md"))

LINK = re.compile(r"\]\(([\w./-]+\.\w+)?(?:#([\w-]+))?\)")
NUMBER = r"-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]?\d+)?"
BLOCK = re.compile(r"```(sh|python|text)\n(.*?)```", re.DOTALL)


def squeezed(text):
    """The text with single spaces, and with every rule of dashes cut to two."""
    return " ".join(re.sub("--+", "--", text).split())


def near(found, shown):
    """Whether a printed number is within 2%, or one last decimal, of the number that is shown."""
    expected = Decimal(shown.replace(",", ""))
    last_digit = 10.0 ** expected.as_tuple().exponent if "." in shown else 0
    close = pytest.approx(float(expected), rel=0.02, abs=1.01 * last_digit)
    return float(found.replace(",", "")) == close


def end_of(piece, output, start):
    """Where the first match of the piece ends, with its words and nearly its numbers, or None."""
    words = map(re.escape, re.split(NUMBER, piece))
    numbers = re.findall(NUMBER, piece)
    for match in re.compile(f"({NUMBER})".join(words)).finditer(output, start):
        if all(map(near, match.groups(), numbers)):
            return match.end()
    return None


def shows(output, shown):
    """Whether the output has, in order, the pieces that are shown between lines of "…"."""
    output = squeezed(output)
    position = 0
    for piece in shown.split("…\n"):
        position = end_of(squeezed(piece), output, position)
        if position is None:
            return False
    return True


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


def anchors(page):
    """The anchor of each heading, as GitHub spells it."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    names = [page.relative_to(ROOT).as_posix() for page in DOCS]
    assert [name for name in names if name not in README] == []


def test_links_lead_to_a_file_and_a_heading():
    broken = []
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS):
        for path, anchor in LINK.findall(page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.slow
def test_a_built_wheel_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "rdbounds", source / "rdbounds")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    program = (
        "import rdbounds.cli.main as m; print(m.__file__);"
        " m.main('boolean --beta 1 --n 10'.split())"
    )
    output = python("-c", program, cwd=tmp_path, PYTHONPATH=str(site))
    assert str(site) in output
    assert "Theorem B.5" in output
    assert (site / "rdbounds" / "py.typed").exists()


@pytest.mark.parametrize(
    "name", [*(name for name in rd.__all__ if name != "__version__"), *rd._ESTIMATORS]
)
def test_every_exported_name_has_an_example(name):
    """pytest runs the examples themselves, as doctests."""
    assert re.search(r"Examples\n *-+\n.*>>> ", getattr(rd, name).__doc__, re.DOTALL)


def test_the_citation_names_this_release():
    assert f"\nversion: {rd.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
