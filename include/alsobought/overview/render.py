"""Fill in the templates. Jinja escapes every value, so an id or a name is only ever text."""

import datetime as dt
from typing import Any

import jinja2

from alsobought.core.errors import Problem
from alsobought.generations.archive import Archive
from alsobought.overview import charts
from alsobought.overview.facts import Facts
from alsobought.overview.shelves import Shelves
from alsobought.settings import Settings


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"figure": lambda n: f"{n or 0:,.0f}", "duration": duration}
TEMPLATES.globals |= {"charts": charts, "spell_count": "{:,.0f}".format, "spell_duration": duration}


def report(settings: Settings) -> str:
    facts, shelves = _live(settings)
    return TEMPLATES.get_template("report.html").render(
        facts=facts, shelves=shelves, now=dt.datetime.now(dt.UTC)
    )


def page(settings: Settings, kind: str, query: str, last_run: Any = None) -> str:
    """With the list for the item or the user that was asked for."""
    facts, shelves = _live(settings)
    found: dict[str, Any] = {"kind": kind, "query": query, "shelf": None, "others": [], "history": []}
    if query and kind == "user":
        found["shelf"], found["history"] = shelves.for_user(query), shelves.now.history(query)
    elif query:
        found["shelf"], found["others"] = shelves.search(query)
    return TEMPLATES.get_template("page.html").render(
        facts=facts, shelves=shelves, last_run=last_run, **found
    )


def problem(message: str) -> str:
    return TEMPLATES.get_template("problem.html").render(message=message)


def _live(settings: Settings) -> tuple[Facts, Shelves]:
    live = Archive(settings.home).live()
    if not live:
        raise Problem(
            f"Nothing is live in {settings.home} yet. Trigger the DAG, or use `alsobought run LOGS`."
        )
    return Facts(settings, live), Shelves(settings, live.id)
