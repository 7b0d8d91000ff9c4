"""The usual names of columns and behaviours, in lower case and without punctuation."""

from alsobought_mr import layouts
from alsobought_mr.events import WORDS
from alsobought_mr.parsing.input import Input
from alsobought_mr.parsing.text import fold_word

_COLUMNS = {
    "user": (
        "userid uid",
        "customerid custid customerno customernumber memberid buyerid shopperid reviewerid householdid",
        "user customer member buyer shopper username accountid",
        "visitorid visitor fullvisitorid clientid userpseudoid anonymousid distinctid cookieid deviceid",
        "sessionid session usersession",
    ),
    "item": (
        "itemid iid",
        "productid prodid goodsid articleid skuid sku stockcode asin productcode itemcode productsku",
        "item product article itemno itemnumber productno productnumber movieid bookid isbn aid",
    ),
    "behaviour": (
        "behaviortype behaviourtype behavior behaviour",
        "eventtype actiontype interactiontype activitytype",
        "event eventname action actionname interaction activity btag",
        "type",
    ),
    "time": (
        "timestamp eventtime eventtimestamp eventts eventdatetime ts",
        "datetime time unixtime epoch timestamps timestampms timems actiontime occurredat",
        "ordertime orderdate invoicedate purchasetime purchasedate transactiontimestamp transactiondate",
        "createdat createtime unixreviewtime",
        "eventdate date",
        "day dt ds",
    ),
    "order": (
        "orderid",
        "transactionid invoiceid receiptid basketid",
        "orderno ordernumber ordernr invoiceno invoicenumber receiptno receiptnumber",
        "order invoice",
    ),
    "quantity": ("quantity qty qtyordered quantityordered orderquantity productquantity lineitemquantity",),
    "price": ("unitprice itemprice productprice lineitemprice", "price saleprice"),
    "amount": (
        "price unitprice itemprice productprice lineitemprice saleprice amount lineamount netamount salesamount"
        " total linetotal rowtotal itemtotal totalprice totalamount subtotal sales netsales revenue itemrevenue",
        "ordertotal orderamount ordervalue grandtotal",
    ),
    "status": (
        "status orderstatus financialstatus paymentstatus fulfillmentstatus itemstatus orderstate state",
    ),
    "cancelled": ("cancelledat canceledat iscancelled iscanceled cancelled canceled",),
    "refunded": ("isreturned returned isrefunded",),
    "return": ("isreturn",),
}
COLUMNS = {role: [rank.split() for rank in ranks] for role, ranks in _COLUMNS.items()}
"""For each role, names from the surest to the least: userId wins over sessionId."""
CUSTOMERS = [name for rank in COLUMNS["user"][:3] for name in rank]
SHARED = ("deviceid", "clientid", "accountid")
"""These name a person in some logs, and a till, an app or a firm in others."""
GUEST_NAMES = {
    "visitor": "(visitor|anonymous|anon|cookie|pseudo|client|distinct)(id|uuid)$|^visitor$|^cookie$",
    "session": "(session|visit)(id|uuid|key)$|^(user)?session$",
}
"""Patterns for the names of the ids that can stand in for a missing customer."""
BY_LINE = "item|line|return|refund|cancell?ed$"
"""A status with such a name speaks of its own line, where a blank means that the purchase stands."""

IGNORED = "pv impression impressions exposure removefromwishlist unfav unlike 曝光"


def behaviours(settings: Input) -> dict[str, str]:
    """What each word means, by its folded spelling. The user's settings win."""
    of_systems = {
        word: meaning
        for layout in layouts.every(layouts.LogLayout)
        for meaning, words in layout.behaviours.items()
        for word in words.split("|")
    }
    named = {
        fold_word(word): meaning for word, meaning in [*of_systems.items(), *settings.behaviours.items()]
    }
    return WORDS | dict.fromkeys(IGNORED.split(), "ignore") | named
