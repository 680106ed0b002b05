"""The explorer: a web page over a store, and the JSON API that it reads."""

from aiohttp import web

from whyspan.api.connect import Options


def add_explorer(app: web.Application, store: str, options: Options) -> None:
    """Serves the page at `/`, its files under `/static/` and the API under `/api/`."""
