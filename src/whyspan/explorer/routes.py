"""The page's files and the JSON API, over HTTP."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
import orjson
from aiohttp import web

from whyspan.contract.errors import WhyspanError, first_line
from whyspan.contract.loadable import Load
from whyspan.explorer import inspector, investigation, listings, rating
from whyspan.explorer.assets import CONTENT_TYPES, static_files
from whyspan.explorer.parameters import Parameters
from whyspan.explorer.problems import ProblemFinder, problems_json
from whyspan.explorer.snapshots import CachedSnapshot, Result, SnapshotCache
from whyspan.query.connect import Options
from whyspan.query.console_errors import QueryError

Handler = Callable[[web.Request], Awaitable[web.Response]]
Answer = Callable[[CachedSnapshot, Parameters], Any]

GETS: dict[str, Answer] = {
    "runs": listings.runs,
    "findings": listings.findings,
    "sessions": listings.sessions,
    "queries": listings.queries,
    "why": investigation.why,
    "graph": investigation.graph,
    "timeline": investigation.timeline,
    "delegation": investigation.delegation,
    "conversation": investigation.conversation,
    "breaks": investigation.breaks,
    "feedback": rating.feedback,
    "span": inspector.span,
    "provenance": inspector.provenance,
}
POSTS: dict[str, Answer] = {"sql": listings.sql, "narration": investigation.narration, "feedback": rating.rate}

_THREADS = 4
# Well under the minute after which a proxy gives up.
_MAX_WAIT_SECONDS = 20
_MAX_BODY_BYTES = 1 << 20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def add_explorer(
    app: web.Application, store: str, options: Options, load: Load = (), *, read_only: bool = True
) -> ProblemFinder:
    """Serves the page at `/`, its files under `/static/` and the API under `/api/`.

    `load` names the modules whose decisions may be replayed. No request can name one.
    The finder that it returns has a thread, which may outlast the server.
    """
    cache = SnapshotCache(store, options, load, read_only=read_only)
    finder = cache.problems
    location = store if "://" in store else str(Path(store).expanduser().absolute())
    # Threads of its own, so that a slow query never holds up the receiver's writes.
    pool = ThreadPoolExecutor(_THREADS, "whyspan-explorer")

    async def in_pool(work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(pool, work)

    def endpoint(answer: Answer) -> Handler:
        async def handle(request: web.Request) -> bytes:
            given = Parameters(await _read_body(request) if request.method == "POST" else request.query)
            return await in_pool(lambda: _encode(answer(cache.current(given.text("version")), given)))

        return _as_json(handle)

    async def status(_: web.Request) -> bytes:
        version, size = await in_pool(cache.version_and_size)
        known = finder.latest and len(finder.latest.problems)
        return _encode(
            {"version": version, "store": location, "bytes": size, "receives": not read_only, "problems": known}
        )

    async def problems(request: web.Request) -> bytes:
        given = Parameters(request.query)
        seconds = given.number("wait", _MAX_WAIT_SECONDS, _MAX_WAIT_SECONDS)
        search = finder.search(await in_pool(cache.version))
        # Polled, since a thread that outlasts the server must not call back into its loop.
        deadline = time.monotonic() + seconds
        while not search.done() and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        done = search.done()
        return _encode(problems_json(search.result() if done else finder.latest, given) | {"pending": not done})

    async def page(request: web.Request) -> web.Response:
        # The snapshot opens while the browser loads the scripts. If that fails, the page's own request will say why.
        pool.submit(cache.current)
        return await _static_file(request)

    async def stop_threads(_: web.Application) -> AsyncIterator[None]:
        yield
        pool.shutdown(wait=False, cancel_futures=True)
        await asyncio.to_thread(cache.console.close)

    app.router.add_get("/", page)
    app.router.add_get("/static/{name}", _static_file)
    app.router.add_get("/api/status", _as_json(status))
    app.router.add_get("/api/problems", _as_json(problems))
    for name, answer in GETS.items():
        app.router.add_get(f"/api/{name}", endpoint(answer))
    for name, answer in POSTS.items():
        app.router.add_post(f"/api/{name}", endpoint(answer))
    app.cleanup_ctx.append(stop_threads)
    return finder


def _as_json(answer: Callable[[web.Request], Awaitable[bytes]]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            return web.Response(body=await answer(request), content_type="application/json", headers=_HEADERS)
        except QueryError as error:
            return _error(400, str(error), position=error.position._asdict())
        except WhyspanError as error:
            return _error(400, str(error))
        except (duckdb.Error, OSError) as error:
            return _error(503, f"cannot read the store: {first_line(error)}")

    return handle


async def _static_file(request: web.Request) -> web.Response:
    name = request.match_info.get("name", "index.html")
    if name not in static_files():
        return _error(404, "there is no such file")
    content_type = CONTENT_TYPES[name.rpartition(".")[2]]
    return web.Response(text=static_files()[name], content_type=content_type, headers=_HEADERS)


async def _read_body(request: web.Request) -> dict[str, Any]:
    # Another site's page can post a form here, but not JSON.
    if request.content_type != "application/json":
        raise WhyspanError("the body must be application/json")
    content = bytearray()
    async for chunk in request.content.iter_any():
        content += chunk
        if len(content) > _MAX_BODY_BYTES:
            raise WhyspanError(f"the body is larger than {_MAX_BODY_BYTES:,} bytes")
    try:
        body = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise WhyspanError(f"the body is not JSON: {first_line(error)}") from error
    if not isinstance(body, dict):
        raise WhyspanError("the body must be a JSON object")
    return body


def _encode(value: Any) -> bytes:
    return orjson.dumps(value, default=str, option=orjson.OPT_NAIVE_UTC | orjson.OPT_NON_STR_KEYS)


def _error(status: int, message: str, **details: Any) -> web.Response:
    return web.json_response({"error": message, **details}, status=status, headers=_HEADERS)
