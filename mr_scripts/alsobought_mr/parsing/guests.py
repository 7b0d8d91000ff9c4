"""How the id of a guest is stored. This module avoids polars, so that a look-up starts quickly.

A row with no customer counts under its visitor, session or order id. Such an id is stored after the
name of its kind, as in `order~1001`, so that it is never taken for customer 1001. A customer whose
own id already looks like that is stored after `customer~`, so the two can never meet.
"""

import re

from alsobought_mr.parsing.text import normalise_id

KINDS = ("visitor", "session", "order")
"""The ids that can stand in for a customer's, the most lasting first."""
MARK = "~"
"""It needs no quoting in a URL, a CSV file or a shell word."""
RESERVED = f"^((?:{'|'.join(KINDS)}|customer){MARK})"


def spellings(id: str) -> list[str]:
    """Every user id under which the events of this customer, visitor, session or order may be stored."""
    plain = normalise_id(id)
    kinds = [*KINDS, "customer"] if re.match(RESERVED, plain) else KINDS
    unbroken = [plain.replace(" ", "\xa0")] if " " in plain else []  # Version 0.1.0 kept no-break spaces.
    return [plain, *(f"{kind}{MARK}{plain}" for kind in kinds), *unbroken]
