import datetime as dt

import pytest
from shops import DAY, noon, random_rows
from textbook import assert_classic

from alsobought.backends import records_in, storage_for
from alsobought.pipeline.forget import forget
from alsobought.pipeline.run import Run
from alsobought.pipeline.steps import INTAKE
from alsobought_mr.records import blocks

PERSON = "ada-4711"


def rows_with_person(seed, day=DAY):
    return [(PERSON if user == "u7" else user, *rest) for user, *rest in random_rows(seed, day=day)]


def traces(shop):
    files = [file for file in shop.home.rglob("*") if file.is_file()]
    storage = storage_for(shop.settings())
    events = records_in(storage, (entry.path for entry in storage.walk("events")))
    return [file for file in files if PERSON.encode() in file.read_bytes()] + [
        user for _, block in events for user in blocks.unpack(block)["user"] if user == PERSON
    ]


@pytest.mark.parametrize("algorithm", ["item", "user"])
def test_a_person_leaves_every_file_and_everyone_else_stays(shop, algorithm):
    shop.always.append(f"model.algorithm={algorithm}")
    broken = [(PERSON, "i1", "click", "noonish"), (f"{PERSON} i1",), ("u8", "i1", "click", "noonish")]
    rows = rows_with_person(1)
    log = shop.log(rows + broken)
    shop.run(log)
    shop.run(log)
    dead = Run.start(shop.settings(), logs=[str(shop.log(rows_with_person(2), "unfinished.csv"))])
    dead.do(INTAKE[0])
    dead.lock.release()
    before = shop.tables()
    assert traces(shop)

    removed = forget(shop.settings(), [f" {PERSON} "])
    assert removed == {"events": sum(row[0] == PERSON for row in rows), "rejected_rows": 2, "generations": 2}
    assert not traces(shop)
    shop.live.verify()
    for name, table in shop.tables().items():
        assert [row[:1] + row[2:] for row in table] == [
            r[:1] + r[2:] for r in before[name] if PERSON not in r
        ]
    assert forget(shop.settings(), [PERSON]) == {"events": 0, "rejected_rows": 0, "generations": 0}


def test_an_id_that_a_cut_line_ran_into_is_removed(shop):
    shop.run(shop.log([*random_rows(1), ("u8", "i1", "click", f"17092{PERSON}", "i2", "click", noon())]))
    assert traces(shop)
    forget(shop.settings(), [PERSON])
    assert not traces(shop)


def test_a_forgotten_person_stays_out_of_later_runs(shop):
    first, second = rows_with_person(1), rows_with_person(2, DAY + dt.timedelta(1))
    shop.run(shop.log(first, "1.csv"))
    assert shop.cli("forget", PERSON).returncode == 0
    counters = shop.run(shop.log([*second, (PERSON, "", "click", noon())], "2.csv").parent)["counters"]
    assert counters["ignored"] == sum(row[0] == PERSON for row in second)
    assert counters["read"] == counters["kept"] + counters["ignored"] + counters["rejected"]
    assert not traces(shop)
    assert_classic(shop, [row for row in first + second if row[0] != PERSON])


@pytest.mark.parametrize("id", ["v17", PERSON])
def test_a_forgotten_guest_leaves_the_rejected_rows(shop, id):
    header, cut = ("user_id", "item_id", "event", "time", "visitor_id"), (f"i1;{id}",)
    shop.run(shop.log([header, *((*row, "") for row in random_rows(1)), cut]))
    assert forget(shop.settings(), [f"visitor~{id}"])["rejected_rows"] == 1
