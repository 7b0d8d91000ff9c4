"""How ids and words are spelled. No polars here, so that a look-up starts quickly."""

import re
import unicodedata
from functools import lru_cache

ID_LIMIT = 256
"""The longest id, in bytes of UTF-8."""

INVISIBLE = "[\u200b\u2060\ufeff]"
PADDING = (
    "\0 \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    + "".join(map(chr, range(0x2000, 0x2010)))  # Joiners among them: inside a word those are spelling.
    + "".join(map(chr, range(0x202A, 0x202F)))
)
WHOLE_FLOAT = r"^(-?[0-9]+)[.,](?:00?|0{4,})$"  # Not 1.000 or 1,000, which may be a thousand.
NO_BREAK_SPACE = "[\xa0\u202f]"
THOUSANDS = r"^[1-9][0-9]{0,2}(?:[,\xa0\u202f][0-9]{3})+$"
"""A number that a spreadsheet has formatted. It keeps its spaces, by which it is known to be damaged."""


def normalise_id(text: str) -> str:
    """The id as it is stored: no padding, zero-width or no-break spaces, accents composed, 17850.0 as 17850."""
    if text.isascii() and text.isalnum():
        return text
    bare = unicodedata.normalize("NFC", re.sub(INVISIBLE, "", text)).strip(PADDING)
    if not re.match(THOUSANDS, bare):
        bare = re.sub(NO_BREAK_SPACE, " ", bare)
    return re.sub(WHOLE_FLOAT, r"\1", bare)


@lru_cache(4096)
def fold_word(text: str) -> str:
    """One spelling for `Add To Cart`, `add_to_cart` and `addToCart`. A number keeps its sign and point."""
    word = normalise_id(unicodedata.normalize("NFKC", text)).casefold()
    return re.sub(r"[\s_.-]", "", word) if any(map(str.isalpha, word)) else word
