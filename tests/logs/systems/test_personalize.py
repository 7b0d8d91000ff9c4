from exports import facts, table


def test_interactions(take, caplog):
    caplog.set_level("INFO")
    log = table(
        "USER_ID | ITEM_ID | TIMESTAMP | EVENT_TYPE | EVENT_VALUE | IMPRESSION | QUANTITY",
        "7 | pen | 1714642200 | View | -1 | pen¦ink",
        "7 | ink | 1714642200 | Purchase | | | 2",
    )
    assert facts(take(log), "quantity") == ["7 ink buy 2.0", "7 pen click"]
    assert "as Amazon Personalize interactions" in caplog.text and "Not used: 'EVENT_VALUE'" in caplog.text
