import os
import platform
from dataclasses import fields
from typing import TYPE_CHECKING, Any, cast

import click

from whyspan.cli.options import finding_options, redact_option, seconds, setting, source_options
from whyspan.cli.render_replay import load_option
from whyspan.contract.settings import store_location
from whyspan.reports.terminal import plain

if TYPE_CHECKING:
    from whyspan.query.connect import Options
    from whyspan.receiver.serving import Running, Settings

_PORT: dict[str, Any] = {"type": click.IntRange(0, 65535), "metavar": "PORT"}


@click.command("serve")
@setting("--host", default="127.0.0.1", metavar="HOST", show_default=True, help="The address to listen on.")
@setting(
    "--http-port",
    default=4318,
    help="The port for OTLP/HTTP and the explorer; 0 picks a free one.  [default: 4318]",
    **_PORT,
)
@setting("--grpc-port", default=4317, help="The port for OTLP/gRPC; 0 picks a free one.  [default: 4317]", **_PORT)
@setting("--token", metavar="TOKEN", help="Require this bearer token. WHYSPAN_TOKEN keeps it out of `ps`.")
@setting("--insecure", is_flag=True, help="Listen beyond loopback with no token.")
@setting("--tls-cert", metavar="FILE", help="A PEM certificate chain, for TLS on both ports.")
@setting("--tls-key", metavar="FILE", help="The certificate's private key.")
@setting("--retention", type=seconds, metavar="DURATION", help="Prune traces older than this (30d).")
@setting("--diagnose/--no-diagnose", default=True, help="Keep `problems` current in the background.  [default: on]")
@click.option("--read-only", is_flag=True, help="Serve the explorer, and take no spans. --from implies it.")
@load_option
@redact_option
@source_options
@finding_options
def command(**given: Any) -> None:
    """Receive OTLP over HTTP and gRPC, and serve the explorer."""
    if platform.libc_ver()[0] == "glibc":
        # Two allocators would each keep the memory of their own peak. Arrow reads this when it is loaded.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from whyspan.receiver.process import serve
    from whyspan.receiver.serving import Settings

    if given["retention"] == 0:
        raise click.BadParameter("0 would delete everything; leave it out to keep all", param_hint="--retention")
    own = {field.name: given.pop(field.name) for field in fields(Settings) if field.name in given}
    settings = Settings(**own, options=cast("Options", given))
    serve(settings, lambda running: _announce(settings, running))


def _announce(settings: "Settings", running: "Running") -> None:
    source = ", ".join(map(str, settings.options.get("files") or [store_location(settings.store)]))
    lines = [f"Serving {plain(source)}{'' if running.grpc_target else ', read-only'}. Ctrl-C stops."]
    if running.grpc_target:
        lines += [f"  OTLP/HTTP  {running.url}/v1/traces", f"  OTLP/gRPC  {running.grpc_target}"]
    lines.append(f"  Explorer   {running.url}/{'?token=TOKEN' if settings.token else ''}")
    click.echo("\n".join(lines))
