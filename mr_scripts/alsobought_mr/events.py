"""The event schema, which logs, SQL sources, the stages, Hive and the API share. It needs no library."""

from dataclasses import dataclass

FIELDS = {
    "user": ("user_id", "STRING"),
    "item": ("item_id", "STRING"),
    "behaviour": ("behaviour", "STRING"),
    "time": ("event_time", "TIMESTAMP"),
    "visitor": ("visitor_id", "STRING"),
    "order": ("order_id", "STRING"),
    "quantity": ("quantity", "DOUBLE"),
    "price": ("price", "DOUBLE"),
    "status": ("status", "STRING"),
    "request": ("request_id", "STRING"),
}
"""Each field of an event, with its column and type in Hive. A stored time is in microseconds since 1970."""
REQUIRED = ("user", "item", "behaviour", "time")
"""A block of events leaves out any other field that none of its rows has."""
OF_PURCHASES = ("order", "quantity", "price", "status")

EVENTS, PURCHASES, UNDOING, SIGN_INS, LISTS = KINDS = ("events", "purchases", "undoing", "sign-ins", "lists")
"""Each kind of row is stored in files of its own."""
COUNTED = (EVENTS, PURCHASES)
"""The kinds that a model learns from. The others say which of these stand, whose they are, and what led to them."""


@dataclass(frozen=True, kw_only=True)
class Behaviour:
    name: str
    words: str = ""
    """What logs call it, in lower case and without punctuation."""
    kind: str = EVENTS


BEHAVIOURS: list[Behaviour] = []
"""A behaviour's code is its place here, and is stored, so a new one goes last."""


def _declare(name: str, *, words: str = "", kind: str = EVENTS) -> int:
    BEHAVIOURS.append(Behaviour(name=name, words=words, kind=kind))
    return len(BEHAVIOURS) - 1


# Of a person's behaviours towards one item, the one with the highest code counts.
CLICK = _declare(
    "click",
    words="click clicks clicked clk view views viewed viewitem itemview productview viewproduct productviewed"
    " productclick productclicked itemclick selectitem pageview detail detailview detailpageview browse ipv 点击 浏览",
)
FAV = _declare(
    "fav",
    words="fav favorite favourite favorited favourited like liked wish wishlist addtowishlist addtofavorites"
    " productaddedtowishlist collect follow bookmark 收藏",
)
CART = _declare(
    "cart",
    words="cart carts addtocart addcart cartadd addedtocart basket addtobasket addtobag productadded 加购",
)
BUY = _declare(
    "buy",
    words="buy bought purchase purchases purchased order orders ordered transaction ordercompleted"
    " purchasecomplete alipay 购买",
    kind=PURCHASES,
)
DISLIKE = _declare("dislike", words="dislike disliked notinterested", kind=UNDOING)
RETURN = _declare("return", words="return returned refund refunded orderrefunded 退货", kind=UNDOING)
UNCART = _declare("uncart", words="uncart removefromcart removecart cartremove productremoved", kind=UNDOING)
CANCEL = _declare("cancel", words="cancel cancelled canceled ordercancelled ordercanceled", kind=UNDOING)
"""A line of an order that came to nothing. Its `status` says how, and with an empty item it stands for every line."""
SIGN_IN = _declare("sign-in", kind=SIGN_INS)
"""A customer was seen with a guest's id, which takes the item's place. Its time is the start of that day."""
SHOWN = _declare("shown", kind=LISTS)
"""A list was served. Its request id takes the item's place, and it has `items`, `placement`, `experiment` and `arm`."""
ITEMS_SEPARATOR = "\x1f"

NAMES = tuple(each.name for each in BEHAVIOURS)
LOGGED = tuple(each.name for each in BEHAVIOURS if each.words)
"""The behaviours that a log can state."""
WORDS = {word: each.name for each in BEHAVIOURS for word in each.words.split()}

PAID, FAILED, CANCELLED, REFUNDED = "paid", "failed", "cancelled", "refunded"
"""The statuses of an order."""
OF_LINE = "line "
"""A status that speaks of its own line only begins with this."""


def part_label(kind: str, name: str) -> bytes:
    """Return the key of a stored part's records. A mapper learns from it which part a purchase is in."""
    return (EVENTS if kind == EVENTS else f"{kind}/{name}").encode()
