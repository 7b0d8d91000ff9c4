"""The driver's part of reading logs: find each file's layout, cut it into chunks, judge the tallies.

The rows themselves are read by `alsobought_mr.clean`, on this machine or on the cluster's nodes.
"""

from alsobought.ingest.logs.intake import chunks, clean_params, fingerprint, is_log, naming, partitions
from alsobought.ingest.logs.judgement import judge
from alsobought_mr.clean import COUNTERS

__all__ = ["COUNTERS", "chunks", "clean_params", "fingerprint", "is_log", "judge", "naming", "partitions"]
