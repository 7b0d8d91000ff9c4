"""Amazon Personalize's dataset of item interactions. Without its optional columns it is a plain log."""

from alsobought_mr.layouts.kinds import LogLayout

LAYOUTS = [
    LogLayout(
        name="Amazon Personalize interactions",
        marks=("USER_ID", "ITEM_ID", "TIMESTAMP", "EVENT_TYPE", "EVENT_VALUE|IMPRESSION|RECOMMENDATION_ID"),
        columns={"user": "USER_ID", "item": "ITEM_ID", "behaviour": "EVENT_TYPE", "time": "TIMESTAMP"},
        is_open=True,
    )
]
