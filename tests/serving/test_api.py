import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving_kit import ODD_IDS, ids, serving
from shops import Shop, clicks, noon

from alsobought import Recommender
from alsobought.serving.metrics import COUNT_SECONDS


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "c.csv").write_text("id,name,category\nA,Apple,Fruit\nB,Bread,Bakery\nC,Cherry,Fruit\n")
    shop = Shop(folder, f"catalogue.path={folder / 'c.csv'}", "catalogue.show_missing=true")
    odd = [(user, id, "buy", noon()) for id in ODD_IDS for user in (id, f"fan of {id}")]
    odd += [(f"fan of {id}", f"with {id}", "buy", noon()) for id in ODD_IDS]
    shop.run(shop.log(clicks("u1:A,B; u2:A,B; u3:A,C; 42:A; u5:7,8") + odd))
    return shop


@pytest.fixture(scope="module")
def client(built):
    with serving(built, "--set=api.workers=2") as client:
        yield client


def test_every_route_answers_as_python_does(built, client):
    reader = Recommender(built.settings())
    assert ids(client.get("/api/users/42/recommend").json(), "cf") == ["B", "C"]
    assert client.get("/api/users/42/recommend?explain=1&n=3").json() == reader.recommend(42, 3, explain=True)
    assert client.get("/api/recommend/A?exclude=B&exclude=007").json() == reader.similar(
        "A", exclude=["B", "007"]
    )
    assert ids(client.get("/api/popular?category=Fruit").json()) == ["A", "C"]
    cart = client.post(
        "/api/recommend?n=2&exclude=B", json={"items": [7, "A"], "exclude": [8], "explain": True}
    )
    assert cart.json() == reader.cart([7, "A"], 2, exclude=["B", 8], explain=True)
    assert len(ids(client.post("/api/recommend", json={"items": [], "n": 3}).json(), "popular")) == 3


def test_null_in_a_body_is_an_option_not_given(client):
    body = {"items": ["A"], "exclude": None, "category": None}
    assert ids(client.post("/api/recommend?category=Fruit", json=body).json()) == ["C"]


def test_health_checks_may_use_head(client):
    assert [client.head(path).status_code for path in ("/health", "/health/live")] == [200, 200]


@pytest.mark.parametrize("id", ODD_IDS)
def test_odd_ids(client, id):
    for safe in ("", "/"):
        assert ids(client.get(f"/api/recommend/{quote(id, safe)}").json(), "cf") == [f"with {id}"]
        assert ids(client.get(f"/api/users/{quote(id, safe)}/recommend").json(), "cf") == [f"with {id}"]
    assert ids(client.get(f"/api/recommend/{quote(id)}", params={"exclude": f"with {id}"}).json(), "cf") == []


@pytest.mark.parametrize(
    "path",
    [
        "popular?n=0",
        "popular?n=1001",
        "popular?n=x",
        "popular?" + "exclude=a&" * 1001,
        "recommend/" + "x" * 1025,
    ],
    ids=lambda path: path[:20],
)
def test_a_wrong_query_is_refused(client, path):
    assert client.get(f"/api/{path}").status_code == 422


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 422),
        (b"\xff", 422),
        (b'{"item": ["A"]}', 422),
        (b'{"items": [["A"]]}', 422),
        (b'{"items": [null]}', 422),
        (b'{"items": ["\\ud800"]}', 422),
        (b"[" * 100_000, 422),
        (b'{"items": [' + b"1," * 1000 + b"1]}", 422),
        (b" " * 2_000_000, 413),
        ([b" " * 100_000] * 20, 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_body_is_refused(client, body, status):
    answer = client.post("/api/recommend", content=body)
    assert answer.status_code == status
    assert len(answer.json()["detail"]) < 200


def test_metrics_count_requests_without_their_ids(client):
    def read():
        time.sleep(25 * COUNT_SECONDS)  # The other worker counts its requests a moment later.
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {
            (each.name, *each.labels.values()): each.value for family in families for each in family.samples
        }

    client.get("/api/users/someone/recommend")
    before = read()
    for _ in range(20):  # each on a connection of its own, so that both workers get some
        client.get("/api/users/someone/recommend?n=3", headers={"Connection": "close"})
    client.get("/someone")
    after, requests = read(), ("alsobought_requests_total", "/api/users/{user_id}/recommend", "200")
    assert after[requests] == before[requests] + 20
    assert after["alsobought_items_total", "popular"] == before["alsobought_items_total", "popular"] + 60
    assert after["alsobought_store_up",] == 1
    assert "someone" not in str(after)


def test_without_a_token_only_local_names_are_answered(client):
    assert client.get("/api/popular", headers={"Host": "shop.example"}).status_code == 403
    assert client.get("/api/popular", headers={"Host": "localhost:8000"}).status_code == 200


def test_a_token_guards_lists_and_an_empty_home_gives_503(shop):
    with serving(shop, "--set", "api.token=sésame\n") as client:
        for wrong in ({}, {"Authorization": "Bearer other"}):
            assert {client.get(path, headers=wrong).status_code for path in ("/api/popular", "/metrics")} == {
                401
            }
        assert client.get("/health").status_code == 503
        assert "token" in client.get("/openapi.json").json()["components"]["securitySchemes"]
        addresses = re.findall(r"""(?:href=|src=|url: )["'](.+?)["']""", client.get("/docs").text)
        assert [client.get(client.base_url.join(each)).status_code for each in addresses] == [200] * 4
        right = {"Authorization": "Bearer sésame".encode()}
        refused = client.get("/api/popular", headers=right)
        assert (refused.status_code, str(shop.home) in refused.text) == (503, False)
        shop.run("u1:A,B")
        assert ids(client.get("/api/popular", headers=right).json()) == ["A", "B"]


def test_serve_explains_why_it_cannot_start(shop, client):
    assert "needs a token" in shop.cli("serve", "--host", "0.0.0.0", timeout=60).stderr
    assert "Cannot listen" in shop.cli("serve", "--port", client.base_url.port, timeout=60).stderr


@pytest.mark.slow
def test_the_docs_work_without_a_network(built, browser):
    from playwright.sync_api import expect

    browser.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    with serving(built, "--set=api.token=sesame") as client:
        browser.goto(str(client.base_url.join("/docs")))
        browser.get_by_role("button", name="Authorize").first.click()
        browser.locator(".modal-ux input").fill("sesame")
        browser.locator(".modal-ux button[type=submit]").click()
        browser.locator(".modal-ux .btn-done").click()
        for path in ("/api/recommend", "/api/popular", "/metrics"):
            route = browser.locator(f".opblock:has([data-path='{path}'])")
            route.locator(".opblock-summary-control").click()
            route.get_by_role("button", name="Try it out").click()
            if path != "/metrics":
                length = route.locator("tr[data-param-name=n]")
                expect(length).to_contain_text("How many items")
                expect(length.locator("input")).to_have_value("")
            with browser.expect_response(f"**{path}*") as answer:
                route.get_by_role("button", name="Execute").click()
            assert answer.value.status == 200
        expect(browser.locator(".errors-wrapper")).to_have_count(0)


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(client, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        str(client.base_url.join("/openapi.json")),
    ]
    options = ["--checks", checks, "--max-examples", "40", "--seed", "1", "--phases", "coverage,fuzzing"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:]
    assert "Tested: 10" in result.stdout
