"""Tables that the real Hive wrote, through Hadoop's own codecs, give the lists of the CSV they came from."""

import pytest
from shops import Shop, random_rows

from alsobought.backends import storage_for
from alsobought.pipeline.steps import run_all
from alsobought.stores.hive_session import session

pytestmark = pytest.mark.cluster

WRITTEN = [
    ("ORC", None, None),
    ("AVRO", None, None),
    *(("TEXTFILE", codec, None) for codec in ("SnappyCodec", "Lz4Codec", "DefaultCodec")),
    ("SEQUENCEFILE", None, None),
    ("SEQUENCEFILE", "DefaultCodec", "RECORD"),
    *(("SEQUENCEFILE", codec, "BLOCK") for codec in ("SnappyCodec", "BZip2Codec")),
]
"""The format, the codec and the unit of compression. Hadoop's zstd needs its native library, so it is absent."""


def test_hives_tables_give_the_same_lists_as_their_csv(tmp_path, on_hadoop):
    rows = [(user, f"é{item}", *rest) for user, item, *rest in random_rows(1, count=40_000, users=4000)]
    plain = Shop(tmp_path / "csv")
    plain.run(log := plain.log(rows))  # It is long enough for several blocks of each codec.

    settings = Shop(tmp_path, *on_hadoop).settings()
    hdfs, database = storage_for(settings), settings.hive.database
    hdfs.put(log, "csv/log.csv")
    with session(settings) as warehouse:
        execute = warehouse.cursor.execute
        execute(f"CREATE DATABASE {database}")
        execute(
            f"CREATE EXTERNAL TABLE {database}.csv (user_id STRING, item_id STRING, event STRING, ts INT) "
            f"ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION '{hdfs.url('csv')}'"
        )
        execute("SET hive.stats.autogather=false")
        for number, (format, codec, unit) in enumerate(WRITTEN):
            execute(f"SET hive.exec.compress.output={str(bool(codec)).lower()}")
            if codec:
                execute(
                    f"SET mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.{codec}"
                )
                execute(f"SET mapreduce.output.fileoutputformat.compress.type={unit or 'BLOCK'}")
            execute(
                f"CREATE EXTERNAL TABLE {database}.t{number} STORED AS {format} LOCATION '{hdfs.url(f't{number}')}' "
                "AS SELECT user_id, item_id, event, CAST('1970-01-01' AS TIMESTAMP) + INTERVAL (ts) SECOND AS ts "
                f"FROM {database}.csv"
            )

    for number, (format, codec, _) in enumerate(WRITTEN):
        [entry] = hdfs.walk(f"t{number}")
        with hdfs.open(entry.path) as file:
            start = file.read(200)
        if codec:
            assert codec.encode() in start if format == "SEQUENCEFILE" else "." in entry.path[-8:]
        shop = Shop(tmp_path / str(number), *on_hadoop, "backend=local")
        run_all(shop.settings(), [hdfs.url(f"t{number}")])
        assert sorted(shop.events()) == sorted(plain.events()), WRITTEN[number]
        assert shop.tables() == plain.tables(), WRITTEN[number]
