"""Events that a storefront sends count at once, and reach the next run exactly once."""

import threading
import time
from contextlib import suppress

import httpx
import psutil
import pytest
from serving_kit import eventually, free_port, ids, serving
from shops import Shop

from alsobought.feedback.results import Results
from alsobought.pipeline.forget import forget
from alsobought.pipeline.person import person
from alsobought.pipeline.steps import run_all

SETTINGS = """
api.record = true
[placements.page]
list = "similar"
[experiments.trial]
placement = "page"
arms = ["page", "popular", "none"]
"""


def built(folder):
    shop, earlier = Shop(folder, "model.preset=auto", "input.user=Kunde"), int(time.time()) - 600
    pairs = [(f"u{n}", item) for n in range(7) for item in (("tea", "milk") if n < 4 else ("soap", "towel"))]
    shop.run(shop.log([("Kunde", "item", "time"), *((*pair, earlier) for pair in pairs)]))
    return shop


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = built(tmp_path_factory.mktemp("shop"))
    (shop.home / "alsobought.toml").write_text(SETTINGS)
    return shop


@pytest.fixture(scope="module")
def client(shop):
    with serving(shop) as client:
        yield client


def send(client, *events, **options):
    return client.post("/api/events", json={"events": list(events)}, **options)


def test_a_first_click_gives_a_personal_list_and_a_purchase_earns_its_list_the_credit(shop, client):
    assert send(client, {"visitor": "v1", "item_id": "soap", "behaviour": "click"}).json() == {"accepted": 1}
    eventually(lambda: "towel" in ids(client.post("/api/recommend", json={"visitor": "v1"}).json(), "cf"))
    shown = client.get("/api/recommend/soap?visitor=v1").json()
    bought = {
        "user": "ann",
        "visitor": "v1",
        "item_id": "towel",
        "behaviour": "buy",
        "order": 7,
        "quantity": 2,
        "price": 4.5,
    }
    later = int(time.time() / 3600 + 2) * 3600
    for _ in range(2):
        assert send(client, bought | {"time": later, "request": shown["request"]}).is_success
    assert "towel" not in ids(client.get("/api/popular?user=ann").json())
    assert len(person(shop.settings(), "ann")["events"]) == 2
    eventually(
        lambda: shown["request"] in [each["request"] for each in person(shop.settings(), "ann")["shown"]]
    )

    before = person(shop.settings(), "ann")
    assert [run_all(shop.settings())["counters"]["kept"] for _ in range(2)] == [2, 0]
    earned = Results.read(shop.home / "results.json").placements["similar"]
    assert (earned.lists, earned.people, earned.clicks, earned.orders, earned.revenue) == (1, 1, 1, 1, 9)
    assert len(person(shop.settings(), "ann")["events"]) == len(before["events"])

    forget(shop.settings(), ["ann"])
    assert send(client, bought, {"visitor": "v1", "item_id": "tea", "behaviour": "click"}).is_success
    assert ids(client.post("/api/recommend", json={"visitor": "v1"}).json(), "cf") == []
    found = person(shop.settings(), "visitor~v1")
    assert (found["events"], found["shown"], person(shop.settings(), "ann")["events"]) == ([], [], [])
    assert not [
        file
        for file in shop.home.glob("journal.db*")
        if b"ann" in file.read_bytes() and file.suffix != ".db-shm"
    ]


def test_arms_are_steady_and_may_be_best_sellers_or_nothing(client):
    def ask(**person):
        return client.get("/api/recommend/soap", params={"placement": "page", "n": 1, **person}).json()

    answers = {f"w{n}": ask(visitor=f"w{n}") for n in range(20)}
    assert {(each["experiment"]["arm"], *ids(each)) for each in answers.values()} == {
        ("page", "towel"),
        ("popular", "milk"),
        ("none",),
    }
    assert all(
        ask(visitor=id, user="bob")["experiment"] == each["experiment"] for id, each in answers.items()
    )
    assert "experiment" not in ask()


def test_every_arm_keeps_the_pages_own_product_out_of_its_other_slots(client):
    slots = [{"item_id": "soap", "placement": "page", "n": 1}, {"placement": "popular"}]
    pages = [client.post("/api/page", json={"slots": slots, "visitor": f"w{n}"}).json() for n in range(20)]
    assert len({page["slots"][0]["experiment"]["arm"] for page in pages}) == 3
    for page in pages:
        assert sorted(id for slot in page["slots"] for id in ids(slot)) == ["milk", "tea", "towel"]


def test_the_arm_without_a_list_returns_candidates_as_they_came(client):
    asked = {"item_id": "soap", "placement": "page", "candidates": ["tea", "towel"]}
    answers = [client.post("/api/recommend", json=asked | {"visitor": f"w{n}"}) for n in range(20)]
    assert {(each.json()["experiment"]["arm"], *ids(each.json())) for each in answers if each.is_success} == {
        ("page", "towel", "tea"),
        ("none", "tea", "towel"),
    }


GOOD = {"user": "zed", "item_id": "tea", "behaviour": "click"}


@pytest.mark.parametrize(
    "fault",
    [
        {"user": None},
        {"behaviour": "wave"},
        {"time": "03/04/2024"},
        {"time": 4e9},
        {"time": 10**400},
        {"item_id": "x" * 300},
        {"price": "free"},
    ],
)
def test_a_bad_event_refuses_its_batch_and_is_named(shop, client, fault):
    refused = send(client, GOOD, GOOD | fault)
    assert (refused.status_code, refused.json()["detail"].startswith("events.1")) == (422, True)
    assert person(shop.settings(), "zed")["events"] == []


def test_no_web_page_can_send_events(client):
    assert send(client, GOOD, headers={"Origin": "http://shop.example"}).status_code == 403
    assert client.post("/api/events", content="{}", headers={"Content-Type": "text/plain"}).status_code == 415


def test_what_was_accepted_outlives_a_kill_and_a_full_disk_or_journal_and_needs_the_write_token(tmp_path):
    shop, port, accepted = built(tmp_path), free_port(), []
    options = ["api.workers=1", "api.token=read", "api.write_token=write", "api.journal_limit=400KB"]
    server = psutil.Popen(shop.command("serve", "--port", port, *(f"--set={each}" for each in options)))
    reader, writer = (
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            trust_env=False,
            timeout=60,
            headers={"Authorization": f"Bearer {token}"},
        )
        for token in ("read", "write")
    )

    def flood(sender):
        with suppress(httpx.TransportError):
            for batch in range(10**6):
                events = [GOOD | {"user": f"{sender}-{batch}-{n}"} for n in range(20)]
                status = send(writer, *events).status_code
                accepted.extend(each["user"] if status == 200 else status for each in events)

    def is_up():
        with suppress(httpx.TransportError):
            return reader.get("/health").is_success

    senders = [threading.Thread(target=flood, args=[number]) for number in range(3)]
    try:
        eventually(is_up)
        assert (send(reader, GOOD).status_code, writer.get("/api/popular").status_code) == (401, 401)
        for room, status in ((0, 503), (psutil.RLIM_INFINITY, 200)):
            for worker in server.children():
                worker.rlimit(psutil.RLIMIT_FSIZE, (room, psutil.RLIM_INFINITY))
            assert send(writer, GOOD).status_code == status
            assert ids(reader.get("/api/recommend/tea?user=zed&n=1").json()) == ["milk"]
        accepted.append("zed")
        for sender in senders:
            sender.start()
        eventually(lambda: accepted[1:])
        run_all(shop.settings(), force=True)
        eventually(lambda: 503 in accepted)
        assert reader.get("/api/users/u1/recommend").is_success
    finally:
        for process in [server, *server.children()]:
            with suppress(psutil.NoSuchProcess):  # A worker ends by itself once its parent has.
                process.kill()
    for sender in senders:
        sender.join()
    run_all(shop.settings(), force=True)
    stored = [user for user, _, behaviour, _ in shop.events() if behaviour == "click"]
    assert len(stored) == len(set(stored)) and set(accepted) - {503} <= set(stored)
