import json
import shutil

import pytest
from serving_kit import Publisher, StoreContract, ids

from alsobought import Recommender
from alsobought.core.errors import Problem, Refusal
from alsobought.pipeline.forget import forget
from alsobought.publishing.switching import rollback
from alsobought.stores.reading import Unavailable


@pytest.fixture
def publisher(shop):
    return Publisher(shop)


class TestEmbedded(StoreContract):
    pass


def test_a_damaged_generation_does_not_go_live(publisher):
    good, run = publisher.publish("u1:A,B"), publisher.build("u1:A,C", 1)
    next(run.tables.glob("neighbours/score*")).write_bytes(b"")
    with pytest.raises(Problem, match="damaged"):
        publisher.do(run)
    assert Recommender(publisher.settings).generation == good
    run.discard()
    newest = publisher.publish("u1:A,D", 2, "retention.generation_hours=0")
    assert publisher.store.ids() == [newest]


def test_a_damaged_live_generation_is_unavailable_until_a_rollback(publisher):
    publisher.publish("u1:A,B")
    publisher.publish("u1:A,C", 1)
    (publisher.shop.live.folder / "items/ids.arrow").unlink()
    reader = Recommender(publisher.settings)
    with pytest.raises(Unavailable, match="Cannot read"):
        reader.similar("A")
    rollback(publisher.settings)
    assert ids(reader.similar("A")) == ["B"]


def test_a_deleted_live_generation_is_explained(publisher):
    lost = publisher.publish("u1:A,B")
    shutil.rmtree(publisher.store.home.generations / lost)
    for command in (["similar", "A"], ["doctor"]):
        result = publisher.shop.cli(*command, timeout=30)
        said = " ".join((result.stdout + result.stderr).split())
        assert result.returncode == 1
        assert f"{lost} is gone" in said
        assert said.count("`alsobought rollback`") == 1


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("lose", [shutil.rmtree, lambda folder: (folder / "manifest.json").write_text("")])
def test_the_next_run_repairs_a_lost_live_generation(shop, lose, force):
    shop.run("u1:A,B")
    reader = Recommender(shop.home)
    assert ids(reader.similar("A")) == ["B"]
    lose(shop.live.path)
    repaired = shop.run("u1:A,B", force=force)["generation"]
    assert (reader.generation, ids(reader.similar("A"))) == (repaired, ["B"])


def test_a_deleted_generation_does_not_hold_back_an_earlier_day(publisher):
    shutil.rmtree(publisher.store.home.generations / publisher.publish("u1:A,B", 1))
    earlier = publisher.publish("u1:A,C", 0)
    assert Recommender(publisher.settings).generation == earlier


def test_rollback_leaves_a_deleted_generation_and_never_returns_to_one(publisher):
    oldest, *lost = [publisher.publish("u1:A,B", day) for day in range(3)]
    for id in lost:
        shutil.rmtree(publisher.store.home.generations / id)
    assert rollback(publisher.settings).id == Recommender(publisher.settings).generation == oldest


def test_rollback_steps_back_one_at_a_time_and_generations_says_so(publisher):
    made = [publisher.publish("u1:A,B", day) for day in range(3)]
    assert [rollback(publisher.settings).id for _ in range(2)] == [made[1], made[0]]
    listed = json.loads(publisher.shop.cli("generations", "--json").stdout)["generations"]
    assert [(row["generation"], row["state"]) for row in listed] == [
        (made[2], "rolled back"),
        (made[1], "rolled back"),
        (made[0], "live"),
    ]
    with pytest.raises(Refusal, match="There is no generation"):
        rollback(publisher.settings, "../runs")
    assert rollback(publisher.settings, made[2]).id == made[2]


def test_rollback_does_not_return_to_a_generation_that_an_earlier_one_skipped(publisher):
    good, *_ = [publisher.publish("u1:A,B", day) for day in range(3)]
    rollback(publisher.settings, good)
    publisher.publish("u1:A,B", 3)
    assert rollback(publisher.settings).id == good


def test_an_open_reader_notices_forget(shop):
    shop.run("u1:A,B; u2:A")
    reader = Recommender(shop.home)
    assert ids(reader.recommend("u2"), "cf") == ["B"]
    forget(shop.settings(), ["u2"])
    assert (ids(reader.recommend("u2"), "cf"), reader.history("u2")) == ([], [])


def test_a_register_from_a_newer_version_is_refused(publisher):
    publisher.publish("u1:A,B")
    publisher.store.home.register.write_text('{"format": 99}')
    with pytest.raises(Refusal, match="newer alsobought"):
        Recommender(publisher.settings).popular()
