"""How the id of a guest is stored. This module avoids polars, so that a look-up starts quickly.

A row with no customer counts under its visitor, session or order id. Such an id is stored after the
name of its kind, as in `order~1001`, so that it is never taken for customer 1001. A customer whose
own id already looks like that is stored after `customer~`, so the two can never meet.
"""

from alsobought_mr.parsing.text import normalise_id

KINDS = ("visitor", "session", "order")
"""The ids that can stand in for a customer's, the most lasting first."""
MARK = "~"
"""It needs no quoting in a URL, a CSV file or a shell word."""
VISITOR = f"visitor{MARK}"
GUEST = f"^(?:{'|'.join(KINDS)}){MARK}"
PREFIXES = tuple(kind + MARK for kind in (*KINDS, "customer"))
RESERVED = f"^({'|'.join(PREFIXES)})"


def spellings(id: str) -> list[str]:
    """Return the ways in which one user's id may be stored. Version 0.1.0 kept no-break spaces."""
    plain = normalise_id(id)
    return [plain, plain.replace(" ", "\xa0")] if " " in plain else [plain]
