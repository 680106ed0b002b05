"""The edges of links that need no knowledge of a trace but their two ends."""

import numpy as np
import pyarrow as pa

from whyspan.contract import names
from whyspan.dialects.batch import Numbers
from whyspan.dialects.step import text
from whyspan.graph.links import FEEDING, link_type, offset_of
from whyspan.graph.tables import DECLARED, END, START, EdgeRow, from_columns
from whyspan.index.columnar.forest import Forest, Mask, codes, numbered
from whyspan.otlp.span import FLAG_REMOTE


def within_trace(forest: Forest) -> Mask:
    """For each link, whether its cause is in its own trace."""
    own = forest.spans["trace_id"].take(forest.effect).to_numpy()
    return np.asarray(own == np.fromiter((link.trace_id for link in forest.links), object), bool)


def edge_table(forest: Forest, places: Numbers, is_within: Mask) -> pa.Table:
    """For the links at these places. Their spans have no children, and a cause within their trace is present."""
    links = [forest.links[place] for place in places.tolist()]
    effect, is_within = forest.effect[places], is_within[places]
    cause = np.where(is_within, forest.cause[places], effect)
    kind = np.fromiter(map(link_type, links), object)
    held = [link.attributes for link in links]
    is_open = np.array([each.get(names.LINK_OPEN) is True for each in held], bool)
    is_remote = np.array([link.flags & FLAG_REMOTE for link in links], bool)
    from_start = is_open | (kind == names.LINK_TYPE_TRIGGER) | forest.contains(cause, effect)
    moment = np.fromiter(map(offset_of, links), np.int64)
    timed = is_within & ~from_start & ~is_remote & (forest.resource[cause] == forest.resource[effect])
    moment = np.where(timed, np.maximum(moment, forest.end[cause] - forest.start[effect]), moment)
    feeds = np.isin(kind, FEEDING)
    effect_point = np.full(len(links), START)
    effect_point[feeds] = _ranks(effect[feeds], moment[feeds])
    columns = {
        "trace_id": forest.spans["trace_id"].take(effect),
        "span_id": forest.spans["span_id"].take(effect),
        "cause_trace_id": [link.trace_id for link in links],
        "cause_span_id": [link.span_id for link in links],
        "type": kind,
        "evidence": [DECLARED] * len(links),
        "cause_point": np.where(from_start, START, END),
        "effect_point": effect_point,
        "detail": [text(each.get(names.LINK_PORT)) for each in held],
        "remote": is_remote,
        "sampled": [each.get(names.LINK_SAMPLED) is not False for each in held],
        "open": is_open,
    }
    edges = from_columns(EdgeRow, columns)
    # A span may have one link twice.
    pairs = numbered(effect, forest.cause[places])
    if len(pairs) <= pairs.max(initial=-1) + 1:
        return edges
    return edges.take(np.unique(numbered(pairs, *map(codes, edges.columns[4:])), return_index=True)[1])


def _ranks(group: Numbers, value: Numbers) -> Numbers:
    """For each value, how many distinct ones of its group are no greater."""
    order = np.lexsort((value, group))
    opens = np.diff(group[order], prepend=-1) != 0
    counted = np.cumsum(opens | (np.diff(value[order], prepend=-1) != 0))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = counted - np.maximum.accumulate(np.where(opens, counted, 0)) + 1
    return ranks
