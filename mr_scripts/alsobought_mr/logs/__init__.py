"""Find each log's layout, and cut it into the chunks whose rows `alsobought_mr.clean` reads.

The driver does this for small logs, and `alsobought_mr.clean_whole` for large ones.
"""

from alsobought_mr.logs.intake import chunks, clean_params, delivery_id, is_log, naming

__all__ = ["chunks", "clean_params", "delivery_id", "is_log", "naming"]
