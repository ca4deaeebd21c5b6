"""What the source imports against what setup.cfg installs."""

import ast
import configparser
import sys
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT


def declared(section, key):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    return {canonicalize_name(Requirement(line).name) for line in setup[section][key].strip().splitlines()}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def test_every_import_is_declared_and_only_training_needs_the_extra():
    providers = {"sklearn": ["scikit-learn"]} | packages_distributions()
    plain, train = declared("options", "install_requires"), declared("options.extras_require", "train")
    undeclared = [
        (path.name, module)
        for path in (ROOT / "tonguereport").rglob("*.py")
        for module in set(imported(path)) - sys.stdlib_module_names - {"tonguereport"}
        if set(map(canonicalize_name, providers.get(module, [module]))).isdisjoint(
            plain | train if path.is_relative_to(ROOT / "tonguereport/training") else plain
        )
    ]
    assert undeclared == []
