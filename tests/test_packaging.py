import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
NAME = "nextclose"
BY_NAME = re.compile(
    rf"""\b(pip[3x]?\ install|(uv|poetry|pdm)\ (add|tool\ install)|conda\ install|uvx)
    (\s+[-\w.=]+)*?\s+["']?{NAME}(?![-\w/]|(\[\w+\])?\ ?@) | pypi\.org/project/{NAME}""",
    re.VERBOSE,
)


def tracked(*patterns):
    names = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True)
    return [ROOT / name for name in names.splitlines() if (ROOT / name).is_file()]


@pytest.mark.parametrize(
    ("command", "is_by_name"),
    [
        ("pip install '{}[dask]'", True),
        ("pip install -U pandas {}", True),
        ("uv add {}", True),
        ("pip install '{}[dask] @ git+URL'", False),
        ("pip install /path/to/{}", False),
    ],
)
def test_an_install_by_name_is_told_from_one_by_address(command, is_by_name):
    assert bool(BY_NAME.search(command.format(NAME))) == is_by_name


def test_no_file_names_the_project_as_a_registrys_package():
    """Whoever registered the name would get to run their code on our users' machines."""
    assert not [path for path in tracked() if BY_NAME.search(path.read_text("utf-8", "replace"))]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [*project["dependencies"], *project["optional-dependencies"]["estimators"]]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    sources = tracked("*.py", ":!tests", ":!benchmarks", ":!scripts", ":!.ci")
    imported = {name for path in sources for name in imports(path)}
    imported -= {NAME, "dask", "distributed", "prefect_dask", *sys.stdlib_module_names}
    owners = packages_distributions()
    assert {canonicalize_name(owners[name][0]) for name in imported} <= declared
