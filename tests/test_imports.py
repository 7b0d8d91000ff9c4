"""What the source imports from outside. `make lint` checks its own layers."""

import ast
import importlib.metadata
import itertools
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from alsobought.backends.hadoop.shipping import PACKAGES
from alsobought_mr.clean_whole import CLIENTS

ROOT = Path(__file__).parents[1]


def imported_in(folder):
    names = set()
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def test_the_scripts_need_only_what_is_shipped_to_the_nodes():
    clients = {"cramjam", "fastavro", "happybase", "openpyxl", "pyarrow", "pyhive", "thriftpy2"}
    assert imported_in("mr_scripts") == {"alsobought_mr", "llvmlite", "numba", "numpy", "polars", *clients}


def test_only_the_plugins_and_the_dag_import_airflow():
    assert "airflow" not in imported_in("include") | imported_in("hql")


def test_every_package_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *itertools.chain(*project["optional-dependencies"].values())]
    declared = {
        re.match(r"[\w-]+", each)[0].removeprefix("apache-").replace("-", "_") for each in requirements
    }
    imported = set().union(*map(imported_in, ("dags", "hql", "include", "mr_scripts", "plugins")))
    declared.add("Hbase_thrift")  # happybase makes this module as it is imported.
    assert {name for name in imported - declared if not name.startswith("alsobought")} == set()


def test_the_job_that_cleans_whole_logs_needs_only_what_is_shipped_with_it():
    shipped = {*PACKAGES, *CLIENTS, "alsobought"}
    missing = [
        module
        for module, owners in importlib.metadata.packages_distributions().items()
        if shipped.isdisjoint(re.sub("[_.]", "-", owner).lower() for owner in owners)
    ]
    code = f"""
import sys

class Node:
    def find_spec(name, path, target):
        if name in {[*missing, "alsobought"]}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Node)
import alsobought_mr.clean_whole, alsobought_mr.logs.tables, fastavro, openpyxl
"""
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert imported.returncode == 0, imported.stderr
