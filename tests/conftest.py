import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

pytest_plugins = ["cluster_fixtures"]
# These modules import the hadoop extra, which `make test` does not install.
collect_ignore = [] if find_spec("happybase") else ["cluster/test_stores.py", "cluster/test_ranked_lists.py"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis would also draw constants from whichever of our modules a worker has loaded, so its examples would vary.
providers._get_local_constants = providers.Constants


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, one worker has the cluster, and the tests of a file share its servers."""
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("cluster" if "cluster" in item.fixturenames else item.path.name)
        )


@pytest.fixture(scope="session", autouse=True)
def no_outside_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("ALSOBOUGHT_", "HADOOP_CONF_DIR"))]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def shared():
    """Public data sets that cannot be redistributed with the project."""
    folder = Path(os.environ.get("TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the public data sets are not here; see CONTRIBUTING.md")
    return folder


@pytest.fixture
def shop(tmp_path):
    from shops import Shop

    return Shop(tmp_path)


@pytest.fixture
def browser():
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        chromium = playwright.chromium.launch(executable_path=program)
        page = chromium.new_page(viewport={"width": 1400, "height": 1000}, locale="en-US")
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        yield page
        chromium.close()
