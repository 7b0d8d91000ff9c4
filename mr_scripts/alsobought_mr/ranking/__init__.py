"""The ranker: candidate sources, features and trees, which training, the nightly stage and the API share."""

FORMAT = 2
"""The version of a generation's `ranker.json`."""
