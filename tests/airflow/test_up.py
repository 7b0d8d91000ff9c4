"""`alsobought up`: one real Airflow with its scheduler and UI, a real mail server and a real browser."""

import email
import email.policy
import json
import socket
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from ipaddress import ip_address
from urllib.parse import unquote

import airflows
import httpx
import psutil
import pytest
from airflows import eventually, lasting_yesterday
from pages import Page, legibility
from serving_kit import free_port
from shops import DAY, Shop, clicks, noon, random_rows

from alsobought.core import days
from alsobought.overview import render

NASTY = "<b>x</b>"
BEFORE = DAY - days.ONE_DAY


def test_a_taken_port_is_named(shop):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = shop.cli("up", "--set", f"airflow.port={port}")
    assert done.returncode == 1
    assert f"port {port}" in done.stderr
    assert "--set airflow.port=" in done.stderr
    assert shop.cli("down").stdout == "Airflow was not running.\n"


@pytest.fixture(scope="module")
def mail():
    from aiosmtpd.controller import Controller

    class Inbox(list):
        port = free_port()

        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

        def __bool__(self):
            return True

    inbox = Inbox()
    server = Controller(inbox, hostname="127.0.0.1", port=inbox.port)
    server.start()
    yield inbox
    server.stop()


@pytest.fixture(scope="module")
def night_shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("up"), "airflow.settle_seconds=0", "airflow.grace_minutes=0")
    shop.run(shop.log(random_rows(1, day=BEFORE), f"{BEFORE}.csv"))
    shop.log([*random_rows(2), *clicks(f"a:{NASTY},i1,new; b:{NASTY},new"), [f"{NASTY} cut"]], f"{DAY}.csv")
    return shop


@pytest.fixture(scope="module")
def airflow(night_shop, mail):
    smtp = {"conn_type": "smtp", "host": "127.0.0.1", "port": mail.port}
    smtp["extra"] = {"disable_tls": True, "disable_ssl": True, "from_email": "airflow@example.com"}
    lasting_yesterday()  # Midnight would bring a second scheduled run.
    with airflows.started(
        night_shop,
        f"airflow.logs={night_shop.folder / 'logs'}",
        "airflow.wait_hours=0",
        "airflow.notifier=airflow.providers.smtp.notifications.smtp.SmtpNotifier",
        "airflow.notifier_arguments.to=ops@example.com",
        "airflow.notifier_arguments.html_content={{ exception | e }}",
        "model.neighbours=7",
        AIRFLOW_CONN_SMTP_DEFAULT=json.dumps(smtp),
        # A parse at the moment when a test has spoilt the settings file would take the DAG away.
        AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL="7200",
    ) as airflow:
        yield airflow
        processes = airflow.running().values()
    assert not any(process.is_running() and process.status() != "zombie" for process in processes)


@pytest.mark.slow
def test_nothing_is_open_to_strangers(airflow):
    family = [each for top in airflow.running().values() for each in (top, *top.children(recursive=True))]
    sockets = []
    for each in family:
        with suppress(psutil.NoSuchProcess):  # The scheduled run's tasks come and go.
            sockets += each.net_connections()
    listening = {link.laddr for link in sockets if link.status == "LISTEN"}
    assert listening
    assert all(ip_address(address.ip).is_loopback for address in listening)
    assert stat.S_IMODE(airflow.passwords.stat().st_mode) == 0o600
    for path in ("/alsobought/", "/alsobought/?kind=user&q=u1", "/api/v2/dags"):
        assert httpx.get(airflow.url + path, timeout=60, trust_env=False).status_code == 401
        assert airflow.http.get(path).status_code == 200
    assert (
        "You are signed out" in airflow.http.get("/alsobought/", headers={"Authorization": "Bearer old"}).text
    )


@pytest.mark.slow
def test_a_day_that_never_arrives_fails_and_sends_an_alert(airflow, mail):
    [run] = eventually(lambda: airflow.runs("scheduled"))
    assert airflow.outcome(run) == "failed"
    assert airflow.tasks(run)["wait-for-logs"]["try_number"] == 1
    eventually(lambda: len(mail))
    assert mail[0]["To"] == "ops@example.com"
    assert f"has no log of {days.yesterday('UTC')}" in mail[0].get_body().get_content()


@pytest.mark.slow
def test_a_person_signs_in_triggers_the_dag_and_looks_up_an_item(airflow, night_shop, browser, tmp_path):
    from playwright.sync_api import expect

    browser.goto(f"{airflow.url}/dags/alsobought")
    browser.locator("input[name=username]").fill("admin")
    browser.locator("input[name=password]").fill(airflow.password)
    browser.locator("button[type=submit]").click()
    browser.get_by_test_id("trigger-dag-button").click()
    browser.locator("input[name=element_day]").fill(str(DAY))
    browser.screenshot(path=tmp_path / "form.png")
    browser.get_by_test_id("trigger-dag-submit").click()
    [run] = eventually(lambda: airflow.runs("manual"))
    assert airflow.outcome(run) == "success", airflow.states(run)
    assert airflow.states(run)["user-similarity"] == "skipped"
    assert airflow.xcom(run, "upload")["counters"]["files"] == 1
    assert airflow.xcom(run, "clean")["counters"]["rejected"] == 1
    assert (night_shop.live.day, night_shop.live.manifest.model.neighbours) == (DAY, 7)
    browser.screenshot(path=tmp_path / "run.png")

    browser.get_by_role("link", name="Also bought").click()
    page = browser.frame_locator("iframe")
    page.get_by_label("Id or name").fill("new")
    page.get_by_role("button", name="Show").click()
    page.locator("#served").get_by_role("link", name=NASTY).click()
    expect(page.locator("#lookup h2")).to_contain_text(f"Shown with {NASTY}")
    expect(page.get_by_text(f"{NASTY} cut")).to_be_visible()
    expect(page.get_by_text("Last DAG run: success")).to_be_visible()
    expect(page.get_by_text("1 earlier run failed")).to_be_visible()
    expect(page.locator("b")).to_have_count(0)
    browser.screenshot(path=tmp_path / "page.png")

    page.get_by_role("link", name="A visit").click()
    for count, item in enumerate(("new", NASTY), start=1):
        page.get_by_role("button", name="Add").wait_for()
        page.get_by_label("Id or name").fill(item)
        page.get_by_role("button", name="Add").click()
        expect(page.locator("#visit .chip")).to_have_count(count)
    expect(page.locator("#served")).to_contain_text("because of")
    # Airflow takes the frame's address into its own only once the frame has loaded.
    browser.wait_for_url(lambda url: NASTY in unquote(url) and "visit=" in url)

    # Airflow's own choice of theme counts, whatever the browser prefers.
    browser.evaluate("localStorage.setItem('theme', 'dark')")
    browser.reload()
    browser.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#visit .chip")).to_have_count(2)
    assert legibility(page) == {"is_dark": True, "small": [], "broken": [], "too_wide": []}
    assert page.get_by_label("Id or name").bounding_box()["width"] > 200

    page.get_by_text("Last DAG run: success").click()
    browser.wait_for_url(lambda url: unquote(url) == f"{airflow.url}/dags/alsobought/runs/{run}")
    expect(browser.locator("iframe")).to_have_count(0)

    browser.get_by_role("link", name="Also bought").click()
    page.get_by_role("link", name="The shop").wait_for()
    browser.context.clear_cookies()
    page.get_by_role("link", name="The shop").click()
    browser.locator("input[name=password]").wait_for()

    report = tmp_path / "report.html"
    report.write_text(render.report(night_shop.settings()), encoding="utf-8")
    for scheme in ("light", "dark"):
        browser.emulate_media(color_scheme=scheme)
        browser.goto(report.as_uri())
        assert legibility(browser) == {"is_dark": scheme == "dark", "small": [], "broken": [], "too_wide": []}


@pytest.mark.slow
def test_the_page_tells_of_a_backfill_that_failed_after_a_manual_run(airflow, night_shop, browser):
    day = DAY + days.ONE_DAY
    log = night_shop.log([(f"u{n}", "A", "teleport", noon(day)) for n in range(9)], f"{day}-odd.csv")
    [run] = airflow.backfill(day, day)
    assert airflow.outcome(run) == "failed"
    page = airflow.show(browser)
    assert "Last DAG run: failed" in page
    assert log.name in page
    assert "The task clean failed" in page and "under [input.behaviours] in the settings file" in page
    assert "could not be taken in" in page
    assert "equal to 1000. Go back, and change it." in airflow.show(browser, "?n=5000")
    said = airflow.log(run, "clean")
    assert '"teleport" = "..." under [input.behaviours] in the settings file' in said
    assert str(night_shop.home / "alsobought.toml") in said
    assert "--set" not in said
    log.unlink()
    assert "could not be taken in" not in airflow.show(browser)


@pytest.mark.slow
def test_a_merchandiser_finds_products_tries_a_rule_and_asks_why(airflow, night_shop, browser):
    names = {"men's mug": "Men’s mug", "poppys": "POPPY'S tin", "lodz": "łódź map", "strasse": "Straße sign"}
    products = [(f"i{n}", name, 10 + 5 * n, "active") for n, name in enumerate(names.values())]
    products += [("i4", "Teapot", 5, "draft"), *((f"i{n}", f"Cup {n}", n, "active") for n in range(5, 40))]
    catalogue = night_shop.log([("id", "name", "price", "status"), *products], "../catalogue.csv")

    def submit(button, label, text):
        browser.get_by_label(label).fill(text)
        with browser.expect_navigation():
            browser.get_by_role("button", name=button).click()
        return Page(browser.content())

    settings = night_shop.home / "alsobought.toml"
    try:
        settings.write_text(f"catalogue.path = '{catalogue}'")
        airflow.show(browser)
        assert "Shown with Teapot i4 unpublished" in submit("Show", "Id or name", "teapot").text
        for words, name in names.items():
            before = submit("Show", "Id or name", words)
            assert f"Shown with {name}" in before.text
        assert "is left out: unpublished" in submit("Ask", "Why not this product?", "teapot").within("why")
        browser.get_by_label("Try a rule").select_option("filter")
        after = submit("Try", "Its value", "price<=12")
    finally:
        settings.unlink()
    dear = {name for id, name, price, _ in products if id in before.served and price > 12}
    assert {after.removed[name] for name in dear} == {"placements.similar.filter: price<=12"}
    assert f"removed {len(after.removed)} items" in after.text
    assert max(float(row[2]) for row in after.rows("served")) <= 12


@pytest.mark.slow
def test_the_form_refuses_what_a_run_would(airflow):
    next_month = days.yesterday("UTC") + 30 * days.ONE_DAY
    for conf, cause in (
        ({"top_n": 5000}, "maximum of 1000"),
        ({"day": str(next_month)}, "day that has begun"),
    ):
        answer = airflow.http.post(f"{airflows.DAG}/dagRuns", json={"logical_date": None, "conf": conf})
        assert (answer.status_code, cause in answer.text) == (400, True)


@pytest.mark.slow
def test_the_page_outlives_a_mistake_in_the_settings_file(airflow, night_shop, browser):
    settings = night_shop.home / "alsobought.toml"
    try:
        settings.write_text("rules.block = ['i0']")
        assert "rules.block" in airflow.http.get("/alsobought/?kind=shop").text
        settings.write_text("rules.block = ['i0'")
        page = airflow.http.get("/alsobought/?kind=shop").text
        assert "Cannot read the settings" in page and "rules.block" in page
    finally:
        settings.unlink()
    for is_paused in (True, False):
        airflow.http.patch(airflows.DAG, json={"is_paused": is_paused}).raise_for_status()
        assert ("Paused" in airflow.show(browser)) == is_paused


@pytest.mark.slow
def test_a_refusal_is_not_retried_and_clearing_its_task_finishes_the_run(airflow, night_shop):
    day, live = DAY + days.ONE_DAY, night_shop.live.id
    night_shop.log(clicks("u1:A,B", day), f"{day}.csv")
    run = airflow.trigger(day=str(day), algorithm="user")
    assert airflow.outcome(run) == "failed"
    eventually(lambda: airflow.states(run)["discard"] == "success")
    assert (airflow.states(run)["plan"], airflow.tasks(run)["plan"]["try_number"]) == ("failed", 1)
    said = airflow.log(run, "plan")
    assert "The volume collapsed" in said and "Force in the trigger form" in said and "--force" not in said
    assert night_shop.live.id == live
    assert not list(night_shop.home.glob("runs/*"))

    # Two mends are too small, so that each way of clearing is also seen to fail cleanly.
    for files, only_failed in ((2, False), (3, True)):
        night_shop.log(clicks(f"u{files}:A,B", day), f"{day}-{files}.csv")
        airflow.clear(run, "plan", only_failed=only_failed)
        assert airflow.outcome(run) == "failed"
        eventually(lambda: airflow.states(run)["discard"] == "success")
        assert airflow.xcom(run, "clean")["counters"]["kept"] == 2 * files
        assert not list(night_shop.home.glob("runs/*"))

    rest = random_rows(3, day=day)
    night_shop.log(rest, f"{day}-rest.csv")
    airflow.clear(run, "plan", only_failed=True)
    assert airflow.outcome(run) == "success", airflow.states(run)
    assert night_shop.live.day == day
    assert "user-neighbours" in night_shop.tables()
    assert airflow.xcom(run, "clean")["counters"]["kept"] == 6 + len(rest)
    for stage in night_shop.live.manifest.stages:
        assert airflow.xcom(run, stage.name)["counters"] == stage.counters
    assert not list(night_shop.home.glob("runs/*"))


@pytest.mark.slow
def test_clearing_one_failed_branch_finishes_the_run_and_leaves_no_scratch_files(airflow, night_shop):
    file, settings = night_shop.folder / "shop.db", night_shop.home / "alsobought.toml"
    settings.write_text(f"sql.target_url = 'sqlite:///{file}'\nsql.targets.popularity = 'top'")
    try:
        with closing(sqlite3.connect(file)) as database:
            database.execute("CREATE TABLE top (someone_elses TEXT)")
            run = airflow.trigger(day=str(night_shop.live.day))
            assert airflow.outcome(run) == "failed"
            eventually(lambda: airflow.states(run)["discard"] == "success")
            assert [airflow.states(run)[task] for task in ("expire", "write-back")] == ["success", "failed"]

            database.execute("DROP TABLE top")
            airflow.clear(run, "write-back", only_failed=True)
            assert airflow.outcome(run) == "success", airflow.states(run)
            assert database.execute("SELECT DISTINCT generation FROM top").fetchall() == [
                (night_shop.live.id,)
            ]
        assert not list(night_shop.home.glob("runs/*"))
    finally:
        settings.unlink()


@pytest.mark.slow
def test_requests_that_write_at_the_same_moment_all_succeed(airflow):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: airflow.post("/api/v2/variables", key=f"key-{n}", value="1"), range(12)))
    assert airflow.get("/api/v2/variables")["total_entries"] == 12


@pytest.mark.slow
def test_a_months_backfill_is_accepted_and_runs(airflow):
    """It comes last, since Airflow is stopped with most of the month still to do."""
    runs = airflow.backfill("2024-01-01", "2024-01-31")
    assert len(runs) == 31
    assert airflow.outcome(runs[0]) == "success"
