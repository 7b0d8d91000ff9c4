"""The REST API's routes.

FastAPI's handling of parameters costs more than a whole look-up. So a route takes the bare request and
validates its query with one pydantic model, and the OpenAPI description is made from the same model.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from importlib.metadata import version
from typing import Any
from urllib.parse import parse_qsl

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, TypeAdapter
from starlette.types import Receive, Scope, Send

from alsobought.core.errors import Problem, Refusal
from alsobought.serving.access import DOCS_FILES, EVENTS_PATH, Guard
from alsobought.serving.answers import Accepted, Answer, Explanation, PageAnswer
from alsobought.serving.dispatch import Dispatcher
from alsobought.serving.incoming import Batch, checked
from alsobought.serving.metrics import Metrics
from alsobought.serving.query import REPEATABLE, Event, Options, Page, Query
from alsobought.serving.recommender import Recommender
from alsobought.serving.recording import assign
from alsobought.serving.writing import Collector, Recorder
from alsobought.settings import Settings
from alsobought.settings.placements import MAX_LETTERS

OBJECT = TypeAdapter(dict[str, Any])


class Failure(BaseModel):
    detail: str


FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure, "description": meaning}
    for status, meaning in {
        401: "The token is missing or wrong.",
        403: "The server has no token, and was not asked by a loopback name.",
        404: "There is no such route.",
        413: "The body is too large.",
        415: "The body is not marked as JSON.",
        422: "A parameter is wrong or past its limit.",
        503: "No generation is live, or the store is down or overloaded.",
    }.items()
}
FAILURES[400] = {"description": "The URL is longer than 64 KB.", "content": {"text/plain": {}}}


class BareRoute(APIRoute):
    """Described by FastAPI, but called as Starlette would: with the request, for a response."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.app = self._answer

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.endpoint(Request(scope, receive))
        await response(scope, receive, send)


def create_app(settings: Settings) -> FastAPI:
    import alsobought.serving.ranked  # noqa: F401 (Otherwise the first cart would wait for the kernels to load.)

    recommender, token = Recommender(settings, reread=True), settings.api.token.get_secret_value().strip()
    with suppress(Problem):  # Otherwise the first requests would wait for the best-sellers to be read.
        recommender.similar("")
    dispatcher, metrics = Dispatcher(recommender), Metrics()
    if settings.experiments and not settings.api.record:
        raise Refusal("Experiments need their lists to be recorded. Set api.record=true.")
    collector = Collector(recommender.journal)
    recorder = Recorder(recommender.journal, on_drop=metrics.dropped.inc) if settings.api.record else None

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        if recorder:
            recorder.close()

    app = FastAPIOffline(
        lifespan=lifespan,
        title="alsobought",
        version=version("alsobought"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        static_url=DOCS_FILES,
    )
    # The guard stands in for FastAPI's three layers of middleware, which would cost a tenth of a request.
    write_token = settings.api.write_token.get_secret_value().strip()
    app.middleware_stack = Guard(app.router, token=token, write_token=write_token, metrics=metrics)
    app.router.route_class = BareRoute
    guarded: dict[str, Any] = {"security": [{"token": []}]} if token else {}
    parts_of_bodies: dict[str, Any] = {}

    def described(
        *,
        id: str = "",
        body: type[BaseModel] | None = None,
        answer: type = Answer,
        more: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        fields = {} if body in (Page, Batch) else Options.model_json_schema()["properties"] | (more or {})
        parameters = [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in fields.items()
            if (name, id) != ("user", "user_id")
        ]
        if id:
            schema = {"type": "string", "minLength": 1, "maxLength": MAX_LETTERS}
            parameters.insert(0, {"name": id, "in": "path", "required": True, "schema": schema})
        extra: dict[str, Any] = {"parameters": parameters, **guarded}
        if body:
            shape = body.model_json_schema(ref_template="#/components/schemas/{model}")
            parts_of_bodies.update(shape.pop("$defs"))
            extra["requestBody"] = {"required": True, "content": {"application/json": {"schema": shape}}}
        return {"response_model": answer, "responses": FAILURES, "openapi_extra": extra}

    async def answers(queries: Sequence[Query], *, distinct: bool = False) -> PageAnswer:
        assigned = (
            [assign(each, recommender.reloader.current().settings) for each in queries] if recorder else []
        )
        asked = [each.query for each in assigned] or queries
        page = await dispatcher.ask(lambda r: r.answer_page(asked, distinct=distinct), queries=asked)
        for answer in page["slots"]:
            metrics.answered(answer)
        if recorder:
            for assignment, answer in zip(assigned, page["slots"], strict=True):
                recorder.add(assignment.shown(answer))
        return page

    async def send(query: Query) -> Response:
        return _json((await answers([query]))["slots"][0])

    @app.get("/api/recommend/{item_id:path}", **described(id="item_id"))
    async def similar_items(request: Request) -> Response:
        """Items that go with this item."""
        return await send(Query(**_options(request), item_id=_id(request, "item_id")))

    @app.get("/api/users/{user_id:path}/recommend", **described(id="user_id"))
    async def items_for_a_user(request: Request) -> Response:
        """Items for this user. An unknown user gets popular items."""
        return await send(Query(**_options(request) | {"user": _id(request, "user_id"), "question": "user"}))

    @app.post("/api/recommend", **described(body=Query))
    async def items_for_a_cart(request: Request) -> Response:
        """Items for a cart or a visit in progress, scored on the spot. Options in the body win over the query's."""
        body = _body(await request.body())
        if not body.keys() & {"items", "user", "visitor", "candidates", "item_id"}:
            raise Refusal("The body needs items, a user or candidates.")
        given = _options(request)
        query = Query(**{"items": None if "item_id" in body else [], **given, **body})
        if "exclude" in given and "exclude" in body:
            query = query.model_copy(
                update={"exclude": query.exclude + Options(exclude=given["exclude"]).exclude}
            )
        return await send(query)

    @app.get("/api/popular", **described())
    async def popular_items(request: Request) -> Response:
        """The items with most users."""
        return await send(Query(**_options(request), question="shop"))

    @app.post("/api/page", **described(body=Page, answer=PageAnswer))
    async def whole_page(request: Request) -> Response:
        """The lists of a whole page, from one generation and with no item twice."""
        page = Page.model_validate_json(await request.body())
        return _json(await answers(page.queries, distinct=page.distinct))

    @app.post(EVENTS_PATH, **described(body=Batch, answer=Accepted))
    async def collect_events(request: Request) -> Response:
        """Take a batch of events, as `application/json` and with the write token. All are on disk before the answer."""
        batch = Batch.model_validate_json(await request.body())
        await collector.add(checked(batch.events, timezone=settings.input.timezone))
        return _json({"accepted": len(batch.events)})

    about = {"item": {"type": "string", "description": "The item whose page is asked about."}}

    @app.get("/api/why/{item_id:path}", **described(id="item_id", answer=Explanation, more=about))
    async def why(request: Request) -> Response:
        """This item's rank and evidence in the list for an item or a user, or what keeps it out."""
        wanted, options = (
            Event(item_id=_id(request, "item_id")),
            _parse(request.scope["query_string"], "item"),
        )
        query = Query(item_id=options.pop("item", None), **options)
        return _json(await dispatcher.ask(lambda r: r.explain(wanted.item_id, query), queries=[query]))

    @app.head("/health", include_in_schema=False)
    @app.get("/health", response_model=dict[str, str], responses={503: FAILURES[503]})
    async def health(request: Request) -> Response:
        """Whether lists can be served, and from which generation. It needs no token."""
        generation = await dispatcher.ask(lambda r: r.generation)
        stale = dict.fromkeys(recommender.reloader.problems, "stale")
        return _json({"status": "ok", "generation": generation, **stale})

    @app.head("/health/live", include_in_schema=False)
    @app.get("/health/live", response_model=dict[str, str])
    async def liveness(request: Request) -> Response:
        """Whether the process runs, whatever the state of the store. It needs no token."""
        return _json({"status": "ok"})

    @app.get(
        "/metrics",
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}},
        openapi_extra=guarded,
    )
    async def prometheus_metrics(request: Request) -> Response:
        try:
            generation = await dispatcher.ask(lambda r: r.generation)
        except Problem:
            generation = None
        page = metrics.page(generation, stale="catalogue" in recommender.reloader.problems)
        return Response(page, media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def front_page(request: Request) -> Response:
        return RedirectResponse("docs")

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> Response:
        """FastAPI's own route would need its middleware. Relative addresses also work under a proxy's prefix."""
        return get_swagger_ui_html(
            title=app.title,
            openapi_url="openapi.json",
            swagger_js_url=f".{DOCS_FILES}/swagger-ui-bundle.js",
            swagger_css_url=f".{DOCS_FILES}/swagger-ui.css",
            swagger_favicon_url=f".{DOCS_FILES}/favicon.png",
        )

    # Routes are tried in order, so ours go before those of the docs.
    app.router.routes.sort(key=lambda route: isinstance(route, BareRoute), reverse=True)
    app.openapi()["components"]["schemas"] |= parts_of_bodies
    if token:
        app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


def _options(request: Request) -> dict[str, Any]:
    """Return the options that the URL gives. The caller must not change them, since they may be cached."""
    query = request.scope["query_string"]
    return _parse(query) if len(query) > 200 else _parse_usual(query)


def _parse(query: bytes, *more: str) -> dict[str, Any]:
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    if unknown := {name for name, _ in pairs}.difference(Options.model_fields, more):
        raise Refusal(f"{min(unknown)[:100]}: there is no such parameter.")
    lists = {key: [each for name, each in pairs if name == key and each] for key in REPEATABLE}
    return {key: lists.get(key, value) for key, value in pairs}


def _body(content: bytes) -> dict[str, Any]:
    return {name: value for name, value in OBJECT.validate_json(content).items() if value is not None}


_parse_usual = lru_cache(256)(_parse)


def _id(request: Request, name: str) -> str:
    id: str = request.path_params[name]
    if not 1 <= len(id) <= MAX_LETTERS:
        raise Refusal(f"{name} has from 1 to {MAX_LETTERS:,} characters.")
    return id


def _json(content: object) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")
