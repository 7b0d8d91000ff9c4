"""Hive's tables, views and reports, and Phoenix's views. Each file is a Jinja template of statements."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

FOLDER = Path(__file__).parent


def _text(value: object) -> str:
    """Quote a value as a Hive string literal."""
    escaped = str(value).replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
    return f"'{escaped}'"


_templates = Environment(loader=FileSystemLoader(FOLDER), undefined=StrictUndefined)
_templates.filters |= {"text": _text, "name": lambda table: table.replace("-", "_")}


def statements(file: str, **values: object) -> list[str]:
    """Render a file and split it at each semicolon that ends a line. A server takes one statement at a time."""
    script = re.sub(r"(?m)^\s*--.*$", "", _templates.get_template(file).render(values))
    return [statement.strip() for statement in re.split(r"(?m);$", script) if statement.strip()]


def reports() -> dict[str, str]:
    """Return each report's name, and the comment that opens its file."""
    files = sorted(FOLDER.glob("reports/*.hql"))
    return {file.stem: file.read_text().partition("\n")[0].removeprefix("-- ") for file in files}
