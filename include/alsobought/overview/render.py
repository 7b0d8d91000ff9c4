"""Fill in the templates. Jinja escapes every value, so an id or a name is only ever text."""

import datetime as dt
import secrets
from collections.abc import Sequence
from typing import Any

import jinja2

from alsobought.core.errors import Problem
from alsobought.core.home import Home
from alsobought.feedback.results import HOW_TO, Results
from alsobought.overview.charts import Plot, earnings_by_day
from alsobought.overview.facts import Facts
from alsobought.overview.preview import Preview, Search
from alsobought.overview.question import RULES, Question
from alsobought.overview.status import Status
from alsobought.overview.storefront import Storefront
from alsobought.serving.explanations import TOGETHER
from alsobought.settings import Settings

SHORTEST_DEFAULT_LENGTH = 10
BEST_SELLERS_ON_THE_PAGE = 10
BEST_SELLERS_IN_THE_REPORT = 30


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "figure": lambda n: f"{n or 0:,.0f}",
    "counted": lambda n, noun: f"{n or 0:,.0f} {noun}{'' if n == 1 else 's'}",
    "money": lambda amount: f"{amount:,.2f}",
    "duration": duration,
    "moment": lambda time: f"{time.astimezone(dt.UTC):%Y-%m-%d %H:%M} UTC",
}
TEMPLATES.globals |= {
    "Plot": Plot,
    "Question": Question,
    "RULES": RULES,
    "TOGETHER": TOGETHER,
    "earnings_by_day": earnings_by_day,
    "how_to_get_results": HOW_TO,
}


def report(settings: Settings) -> str:
    """The report gets passed around, so it says nothing of any one user."""
    overview = _overview(settings, best_sellers=BEST_SELLERS_IN_THE_REPORT)
    if not overview["facts"]:
        raise Problem(
            f"Nothing is live in {settings.home} yet. Trigger the DAG, or use `alsobought run LOGS`."
        )
    return TEMPLATES.get_template("report.html").render(overview, now=dt.datetime.now(dt.UTC))


def page(
    settings: Settings,
    question: Question,
    *,
    may_show_users: bool,
    runs: Any = None,
    warnings: Sequence[str] = (),
) -> str:
    """`runs` says how the DAG's latest runs went."""
    overview = _overview(settings, best_sellers=BEST_SELLERS_ON_THE_PAGE)
    overview["may_show_users"] = may_show_users
    overview["warnings"] += warnings
    if not may_show_users and (question.kind == "user" or question.user):
        overview["warnings"].append("Only those who may edit the DAG can look up a user.")
        question = Question()
    if overview["storefront"]:
        overview |= _look_up(overview["storefront"], question, status=overview["status"])
    return TEMPLATES.get_template("page.html").render(overview, runs=runs, nonce=secrets.token_urlsafe())


def problem(message: str) -> str:
    return TEMPLATES.get_template("base.html").render(warnings=[message])


def signed_out() -> str:
    return TEMPLATES.get_template("signed_out.html").render(warnings=[], nonce=secrets.token_urlsafe())


def _overview(settings: Settings, *, best_sellers: int) -> dict[str, Any]:
    """The figures come from the home, so they are still shown when no list can be served."""
    status, warnings = Status(settings), []
    facts = status.live and Facts(settings, status.live, status.nights)
    overview: dict[str, Any] = {"status": status, "facts": facts, "storefront": None, "best_sellers": {}}
    try:
        overview["storefront"] = storefront = Storefront(settings)
        warnings += storefront.served.reloader.warnings
        overview["best_sellers"] = storefront.best_sellers(best_sellers)
    except Problem as failure:
        if status.register.live or overview["storefront"]:
            warnings.append(f"Lists cannot be shown. {failure}")
    return overview | {"warnings": warnings, "results": Results.of(Home(settings.home))}


def _look_up(storefront: Storefront, question: Question, *, status: Status) -> dict[str, Any]:
    question = question.but(
        q=question.q.strip(),
        user=question.user.strip(),
        rules=question.rules + [f"{question.rule}:{question.value.strip()}"] * bool(question.value.strip()),
        value="",
        placement=question.placement or storefront.placements(question.kind)[0],
        n=question.n or max(SHORTEST_DEFAULT_LENGTH, storefront.snapshot.parameters.top_n),
    )
    previous = status.register.previous() if storefront.snapshot.id == status.register.live else None
    search = preview = refusal = None
    try:
        if question.q and question.kind in ("item", "visit"):
            search = Search.of(storefront, question)
            question = question.about(search.items[0]) if search.items else question.but(q="")
        if question.q or question.visit or question.user or question.kind == "shop":
            preview = Preview(storefront, question, previous=previous)
    except Problem as failure:
        refusal = str(failure)
    return {"question": question, "search": search, "preview": preview, "refusal": refusal}
