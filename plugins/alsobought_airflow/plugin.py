"""The entry point that Airflow loads. Every one of its processes does, some before they fork, so it stays light."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin

from alsobought_airflow import formats
from alsobought_airflow.sqlite import one_write_at_a_time

PREFIX = "alsobought"

formats.register()


async def page(scope: Any, receive: Any, send: Any) -> None:
    from alsobought_airflow.page import app

    await app(scope, receive, send)


class AlsoBought(AirflowPlugin):
    name = "alsobought"
    fastapi_apps = [{"name": "Also bought", "app": page, "url_prefix": f"/{PREFIX}"}]
    fastapi_root_middlewares = [{"name": "One write at a time on SQLite", "middleware": one_write_at_a_time}]
    external_views = [
        {
            "name": "Also bought",
            "href": f"{PREFIX}/",
            "url_route": PREFIX,
            "destination": "nav",
            "nav_top_level": True,
        }
    ]
