"""The doctor's probes. They are indexed so that they can be pruned, and they are never work."""

from whyspan.contract import names
from whyspan.otlp.span import Span

PROBE = "probe"
"""The kind of a probe's nodes."""
PROBE_SERVICE = "whyspan-doctor"


def is_probe(span: Span) -> bool:
    attributes = span.resource.attributes
    # Either mark is enough, since a pipeline may rewrite resources.
    return attributes.get(names.PROBE) in (True, "true") or attributes.get("service.name") == PROBE_SERVICE
