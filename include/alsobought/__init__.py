"""Customers also bought: collaborative filtering for shop logs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from alsobought.serving.recommender import Recommender
    from alsobought.tools.frames import build

__all__ = ["Recommender", "build"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that parsing a DAG or printing `--help` loads no numeric library."""
    if name == "Recommender":
        from alsobought.serving.recommender import Recommender

        return Recommender
    if name == "build":
        from alsobought.tools.frames import build

        return build
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
