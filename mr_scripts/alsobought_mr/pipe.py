"""Try a script in a shell pipe: `python -m alsobought_mr.pipe cat FILE... | sort | show`.

cat   turns SequenceFiles into the records that a mapper reads
sort  stands in for the shuffle
show  prints each block's columns
"""

import sys
from pathlib import Path

from alsobought_mr.records import blocks, seqfile
from alsobought_mr.records.streaming import read_records, write_records

if __name__ == "__main__":
    match sys.argv[1:]:
        case ["cat", *names]:
            for name in names:
                with Path(name).open("rb") as file:
                    write_records(sys.stdout.buffer, seqfile.read(file))
        case ["sort"]:
            write_records(sys.stdout.buffer, sorted(read_records(sys.stdin.buffer)))
        case ["show"]:
            for key, value in read_records(sys.stdin.buffer):
                print(key)
                for name, column in blocks.unpack(value).items():
                    print(f"  {name} ({len(column)}): {column.head(20).to_list()}")
        case _:
            sys.exit(__doc__)
