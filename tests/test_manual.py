"""The manual's commands run and print what it shows, its links lead somewhere, and its references match the code."""

import contextlib
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from serving_kit import free_port

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLE = re.compile(
    r"^```sh(?P<fails> fails)?\n(?P<commands>.*?)^```\n(\n```text\n(?P<output>.*?)^```)?",
    re.DOTALL | re.MULTILINE,
)
"""A block fenced as `sh` must succeed, and one fenced as `sh fails` must not. A `text` block after it is its output."""


def examples_in(page):
    return list(EXAMPLE.finditer(page.read_text(encoding="utf-8")))


def is_shown_as(printed, shown):
    """The manual may lay its output out differently, and may leave parts out with three dots."""
    pieces = ["".join(piece.split()) for piece in shown.split("...")]
    return re.fullmatch(".*".join(map(re.escape, pieces)), "".join(printed.split())) is not None


def run_in_one_shell(examples, *, folder, outputs):
    """Write each example's stdout to the file of its number. The API gets a free port in place of 8000."""
    port, script = str(free_port()), ""
    for number, example in enumerate(examples):
        commands = example["commands"].replace("127.0.0.1:8000", f"127.0.0.1:{port}")
        block = f"{{\n{commands}}} > '{outputs}/{number}'"
        script += f"if {block}; then exit 1; fi\n" if example["fails"] else f"{block}\n"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = subprocess.Popen(
        ["bash", "-exo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path, "ALSOBOUGHT_API_PORT": port},
        start_new_session=True,
    )
    try:
        assert shell.wait(timeout=600) == 0
    finally:
        with contextlib.suppress(ProcessLookupError):  # A page that fails may leave its server running.
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples_in(page)], ids=lambda page: page.name)
def test_commands_run_and_print_what_is_shown(page, tmp_path):
    examples, clone = examples_in(page), tmp_path / "clone"
    shutil.copytree(ROOT / "docs" / "shop", clone / "docs" / "shop")
    run_in_one_shell(examples, folder=clone, outputs=tmp_path)
    for number, example in enumerate(examples):
        if shown := example["output"]:
            printed = (tmp_path / str(number)).read_text(encoding="utf-8")
            assert is_shown_as(printed, shown), f"{example['commands']}now prints:\n{printed}"


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target), f"{file}#{anchor}"


def test_references_match_the_code():
    for name, text in runpy.run_path(str(ROOT / "docs" / "reference.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make docs`"
