"""SQL tables as a publishing target, here in SQLite. tests/airflow/test_sql.py has PostgreSQL."""

import sqlite3
from contextlib import closing

import pytest
from serving_kit import Publisher
from targets_kit import TargetContract

from alsobought.pipeline.forget import forget


def rows_of(shop, query):
    with closing(sqlite3.connect(shop.folder / "shop.db")) as database:
        return database.execute(query).fetchall()


class TestSql(TargetContract):
    @pytest.fixture
    def publisher(self, shop, toy_table):
        shop.always += [f"sql.target_url=sqlite:///{shop.folder}/shop.db", "sql.targets.wish-list=wishes"]
        return Publisher(shop)

    def generations_held(self, publisher):
        return {id for (id,) in rows_of(publisher.shop, "SELECT generation FROM wishes")}

    @pytest.fixture
    def shown(self, shop):
        return lambda: {"sql": rows_of(shop, "SELECT user_id, item_id, longing FROM wishes ORDER BY 1")}


def test_a_command_that_cannot_reach_the_tables_does_not_report_success(shop):
    url = f"sql.target_url=sqlite:///{shop.folder}/shop.db"
    first, _ = (shop.run("u1:A,B; u2:A; u3:B", url, "sql.targets.recommendations=lists") for _ in range(2))
    for words in (["forget", "u2"], ["rollback"]):
        failed = shop.cli(*words)
        assert (failed.returncode, "ALSOBOUGHT_SQL_TARGET_URL" in failed.stderr) == (1, True)
        assert shop.cli(*words, "--set", url).returncode == 0
    assert rows_of(shop, "SELECT user_id, generation FROM lists") == [("u3", first["generation"])]


def test_a_table_gains_names_and_loses_what_is_sold_out_once_there_is_a_catalogue(shop):
    shop.always += [f"sql.target_url=sqlite:///{shop.folder}/shop.db", "sql.targets.recommendations=lists"]
    shop.run("u1:A,B,C; u2:A")
    assert rows_of(shop, "SELECT item_id FROM lists") == [("B",), ("C",)]
    catalogue = shop.log(
        [("id", "name", "stock"), ("A", "Apple", 1), ("B", "Bread", 0), ("C", "Cake", 1)], "../c.csv"
    )
    shop.run("u1:A,B,C; u2:A", f"catalogue.path={catalogue}")
    assert rows_of(shop, "SELECT rank, item_id, name FROM lists") == [(1, "C", "Cake")]


def test_a_forgotten_person_is_nobodys_neighbour(shop):
    shop.always += [f"sql.target_url=sqlite:///{shop.folder}/shop.db", "sql.targets.user-neighbours=alike"]
    shop.run("u1:A,B; u2:A; u3:A,B", "model.algorithm=user")
    forget(shop.settings(), ["u2"])
    assert rows_of(shop, "SELECT user_id, neighbour_id FROM alike") == [("u1", "u3"), ("u3", "u1")]
