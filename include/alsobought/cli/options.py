"""The options that every command takes."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from alsobought.core.errors import Refusal
from alsobought.settings import Settings
from alsobought.tools import demo
from alsobought.tools.homes import open_home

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


def without_demo(settings: Settings, logs: Sequence[str] = ()) -> Settings:
    """The demo leaves a home before a shop's own logs enter it, and takes its settings along."""
    if not demo.in_the_way(settings, logs):
        demo.check_logs(settings.home)
        return settings
    for place in filter(is_missing, logs or [settings.airflow.logs]):
        raise Refusal(f"There is no file or folder {place}, so the demo stays.")
    demo.remove(settings.home)
    typer.echo(f"Removed the demo from {settings.home}, to make way for your own logs.", err=True)
    return settings.read_again()


def gathering(
    name: str, options: Mapping[str, Any], make: Callable[..., Any]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options in place of its parameter `name`, which gets what `make` makes of them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            gathered = make(**{option: given.pop(option) for option in options})
            command(**given, **{name: gathered})

        parameters = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        parameters += [
            inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for option, annotation in options.items()
        ]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


with_settings = gathering(
    "settings", COMMON, lambda home, config, overrides: open_home(home, config, overrides or ())
)
