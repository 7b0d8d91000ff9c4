"""The `alsobought` command. Its modules import what they need late, so that it starts quickly."""

import io
import logging
import os
import signal
import sys

import typer

from alsobought.cli import (
    airflow,
    build,
    campaigns,
    cluster,
    evaluation,
    inspecting,
    lists,
    logs,
    people,
    results,
)
from alsobought.core.errors import Problem
from alsobought.core.process import prepare_for_a_command

app = typer.Typer(
    help='"Customers also bought" from click, cart and buy logs.',
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (airflow, build, inspecting, logs, people, lists, campaigns, results, evaluation, cluster):
    app.add_typer(module.app)


def main() -> None:
    prepare_for_a_command()
    progress = logging.getLogger("alsobought")
    progress.addHandler(logging.StreamHandler())
    progress.setLevel(logging.INFO)
    progress.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal may lack a shop's letters.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        " ".join(sys.argv[1:]).encode()
    except UnicodeError:
        sys.exit("alsobought: an argument is not UTF-8. Check the terminal's encoding, or rename the file.")
    try:
        app()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Problem, OSError) as problem:
        sys.exit(f"alsobought: {problem}")
