"""Job: call functions of the driver's beside the files that they read. `alsobought.backends.errands` sends them."""

import itertools
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from alsobought_mr.records import hdfs
from alsobought_mr.records.streaming import Record, Task, main

FOLDER = "files"


def mapper(task: Task, records: Iterator[Record]) -> Iterable[Record]:
    """The records have their shards already. They are too small for Hadoop to spread them over mappers."""
    return records


def reducer(task: Task, shard: int, values: Iterator[bytes]) -> Iterable[Record]:
    """A shard is a list of errands, each with its number, its function and its input. There is one for each task."""
    errands = [errand for value in values for errand in pickle.loads(value)]
    with tempfile.TemporaryDirectory(dir=".") as inbox:
        copies = hdfs.fetch([file for _, _, files in errands for file in files], Path(inbox))
        for number, function, files in errands:
            (folder := Path(FOLDER, str(number))).mkdir(parents=True)
            own = list(itertools.islice(copies, len(files)))
            yield str(number).encode(), function(own, folder)
            for file in own:
                file.unlink()
        next(copies, None)  # This raises an error if the shell failed at the very end.
    hdfs.put_in_output(Path(FOLDER))


if __name__ == "__main__":
    main(mapper, reducer)
