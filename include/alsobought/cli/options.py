"""The options that every command takes."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from alsobought.core.errors import Refusal
from alsobought.settings import Settings, load
from alsobought.tools import demo

COMMON = {
    "home": Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where all state lives; $ALSOBOUGHT_HOME, else ./.alsobought."),
    ],
    "config": Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="TOML settings; alsobought.toml in the home by default."),
    ],
    "overrides": Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. Repeatable.")
    ],
}

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def is_missing(place: str) -> bool:
    """Only local paths are looked for."""
    return "://" not in place and not Path(place).expanduser().exists()


def without_demo(context: typer.Context, settings: Settings, logs: Sequence[str] = ()) -> Settings:
    """The demo leaves a home before a shop's own logs enter it, and takes its settings along."""
    if not demo.in_the_way(settings, logs):
        demo.check_logs(settings.home)
        return settings
    for place in filter(is_missing, logs or [settings.airflow.logs]):
        raise Refusal(f"There is no file or folder {place}, so the demo stays.")
    demo.remove(settings.home)
    typer.echo(f"Removed the demo from {settings.home}, to make way for your own logs.", err=True)
    return load(settings.home, context.params["config"], context.params["overrides"] or ())


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, its Settings, by --home, --config and --set."""

    @functools.wraps(command)
    def wrapper(home: Path | None, config: Path | None, overrides: list[str] | None, **own: Any) -> None:
        command(load(home, config, overrides or ()), **own)

    _, *parameters = inspect.signature(command).parameters.values()
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in COMMON.items()
    ]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
