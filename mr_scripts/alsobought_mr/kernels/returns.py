"""The loop that takes returned goods off their purchases."""

import numpy as np
from numba import boolean, float64, int64

from alsobought_mr.kernels.compiled import given, kernel


@kernel(float64[::1], given(int64), given(boolean), given(int64), given(int64), given(int64), given(float64))
def take_back(
    left: np.ndarray,
    bought_at: np.ndarray,
    is_refunded: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    deadline: np.ndarray,
    returned: np.ndarray,
) -> None:
    """Take each `returned` quantity off what is `left` of its lines, which run from `first` to `last`, oldest first.

    Refunded lines go first, as the return may only state their refund again, and then the newest that were bought
    by the `deadline`. Where either quantity is unknown, which is NaN, the return is of one whole line.
    """
    for at, quantity in enumerate(returned):
        for refunded in (True, False):
            for line in range(last[at], first[at] - 1, -1):
                if quantity <= 0:
                    break
                if is_refunded[line] != refunded or bought_at[line] > deadline[at] or left[line] <= 0:
                    continue
                if np.isnan(quantity + left[line]):
                    left[line] = quantity = 0.0
                else:
                    rest = round(left[line] - quantity, 6)
                    left[line], quantity = max(rest, 0.0), -rest
