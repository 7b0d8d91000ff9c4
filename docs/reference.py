"""Write settings.md and commands.md from the code. `make docs` runs this, and a test checks that it was run."""

import json
from collections.abc import Iterator
from pathlib import Path

import typer
from pydantic import BaseModel, ByteSize
from pydantic_core import to_jsonable_python

from alsobought.cli import app
from alsobought.cli.options import COMMON
from alsobought.serving.query import Options
from alsobought.settings import Settings

LIST_OPTIONS = set(Options.model_fields) - {"n", "explain"}
SETTINGS = """# Settings

<!-- Written by `make docs` from the docstrings in include/alsobought/settings. -->

Write settings in `alsobought.toml` in the home, which by default is `.alsobought/alsobought.toml`. To use another
file, give `--config` or `$ALSOBOUGHT_CONFIG`. A variable overrides the file, and `--set` overrides both. An unknown key
is an error. These three say the same:

| Where | How |
|---|---|
| File | `top_n = 20` under `[model]` |
| Variable | `ALSOBOUGHT_MODEL_TOP_N=20`, or `ALSOBOUGHT_MODEL__TOP_N=20`. Deeper keys need the double underscores |
| Command line | `--set model.top_n=20` |

The `.toml` files in the home's `settings.d/` fill in what you leave unsaid. The demo and `cluster up` put theirs there.
Of two files, the one with the later name wins. A file's sections `hadoop`, `hive`, `hbase` and `phoenix` apply
only while neither your settings nor a later file name a server there.
"""
COMMANDS = """# Commands

<!-- Written by `make docs` from include/alsobought/cli. -->

Results go to stdout, progress and messages to stderr. A failure exits non-zero with its cause and remedy.
Every command takes these options:
"""
LIST_HEADING = """
## List options

The commands that show a list take these options too. [Placements and rules](placements.md) explains them."""


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def settings_of(section: type[BaseModel], prefix: str) -> Iterator[str]:
    yield from ("", row("Key", "Default", "Meaning"), "|---|---|---|")
    sections = {}
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            sections[name] = field.annotation
        elif name != "home":
            default = None if field.default_factory else field.default
            shown = default.human_readable() if isinstance(default, ByteSize) else to_jsonable_python(default)
            text = shown if isinstance(shown, str) else json.dumps(shown)
            yield row(
                f"`{prefix}{name}`", "" if shown in (None, "", {}, []) else f"`{text}`", field.description
            )
    for name, inner in sections.items():
        yield from ("", f"## {name}")
        yield from settings_of(inner, f"{prefix}{name}.")


def parameters(listed: list) -> Iterator[str]:
    if listed:
        yield from ("", row("Parameter", "Meaning"), "|---|---|")
    for each in listed:
        name = ", ".join(each.opts) if each.param_type_name == "option" else each.metavar or each.name.upper()
        yield row(f"`{name}`", each.help or "")


def commands_of(group, prefix: str) -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{prefix} {name}")
        else:
            shared = [
                each
                for each in command.params
                if each.name in LIST_OPTIONS and each.param_type_name == "option"
            ]
            own = [each for each in command.params if each.name not in COMMON and each not in shared]
            note = " It also takes the [list options](#list-options)." if shared else ""
            yield from ("", f"## {prefix} {name}", "", command.help + note)
            yield from parameters(own)


def pages() -> dict[str, str]:
    root = typer.main.get_command(app)
    common = [each for each in root.commands["run"].params if each.name in COMMON]
    for_lists = [each for each in root.commands["similar"].params if each.name in LIST_OPTIONS]
    commands = [*parameters(common), *commands_of(root, "alsobought"), LIST_HEADING, *parameters(for_lists)]
    return {
        "settings.md": SETTINGS + "\n".join(settings_of(Settings, "")) + "\n",
        "commands.md": COMMANDS + "\n".join(commands) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
