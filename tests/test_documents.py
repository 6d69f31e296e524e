"""The examples, the README and the core pages run as written, and the package works outside its checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rdbounds as rd

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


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


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_examples(script, tmp_path):
    assert python(script, cwd=tmp_path).strip()


@pytest.mark.parametrize("command", re.findall(r"rdbounds (.*)", "".join(blocks(README, "sh"))))
def test_readme_commands(command, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    output = python("-m", "rdbounds", *shlex.split(command), cwd=tmp_path)
    shown = blocks(README, "text")[0].splitlines() if command.startswith("boolean") else []
    assert output.strip() and all(line in output for line in shown)


@pytest.mark.parametrize("page", ["README.md", "docs/reference/api.md", "docs/guide/trees.md"])
def test_python_in_the_documents(page, tmp_path):
    assert python("-c", "\n".join(blocks((ROOT / page).read_text(encoding="utf-8"), "python")), cwd=tmp_path).strip()


def test_links_lead_somewhere():
    pages = sorted((ROOT / "docs").rglob("*.md"))
    assert all(page.relative_to(ROOT).as_posix() in README for page in pages)
    for page in (ROOT / "README.md", *pages):
        for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_a_built_wheel_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "rdbounds", source / "rdbounds")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    program = "import rdbounds.cli.main as m; print(m.__file__); m.main('boolean --beta 1 --n 10'.split())"
    output = python("-c", program, cwd=tmp_path, PYTHONPATH=str(site))
    assert str(site) in output and "Theorem B.5" in output and (site / "rdbounds" / "py.typed").exists()


@pytest.mark.parametrize("name", [*(name for name in rd.__all__ if name != "__version__"), "SpikeTreeRegressor"])
def test_every_exported_name_has_an_example(name):
    """pytest runs the examples themselves, as doctests."""
    assert re.search(r"Examples\n *-+\n.*>>> ", getattr(rd, name).__doc__, re.DOTALL)


def test_the_citation_names_this_release():
    assert f"\nversion: {rd.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
