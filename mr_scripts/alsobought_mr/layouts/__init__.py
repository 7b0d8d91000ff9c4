"""The exports of shop systems, each known by its headers as a whole.

Every module here is one system, and lists its exports as `LAYOUTS`. Adding the module is all it takes.
"""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache
from typing import TypeVar

from alsobought_mr.layouts.kinds import CatalogueLayout, LogLayout, fold_name

__all__ = ["CatalogueLayout", "LogLayout", "every", "fitting", "fold_name"]

Kind = TypeVar("Kind", LogLayout, CatalogueLayout)


def every(kind: type[Kind]) -> list[Kind]:
    return [each for each in _all() if isinstance(each, kind)]


def fitting(kind: type[Kind], headers: Iterable[str]) -> Kind | None:
    """Return the layout whose marks are all among the headers. Of several, it is the one with most marks."""
    names = set(map(fold_name, headers))
    found = [
        each
        for each in every(kind)
        if all(names.intersection(map(fold_name, mark.split("|"))) for mark in each.marks)
    ]
    return max(found, key=lambda each: len(each.marks), default=None)


@cache
def _all() -> list[LogLayout | CatalogueLayout]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return [layout for module in modules for layout in getattr(module, "LAYOUTS", ())]
