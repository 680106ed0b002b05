"""Chooses the spans that `graph.rows` must see one by one: those that are not ordinary, and their ancestors.

An ordinary span ended well, has its parent in its own process, and says nothing to the rest of its trace but its
usage. So the skeleton alone gives the same rows for its own spans as the whole trace would.
"""

import numpy as np
import pyarrow.compute as pc

from whyspan.contract import names
from whyspan.dialects.batch import Numbers, Steps
from whyspan.dialects.reader import read_step
from whyspan.dialects.step import AGENT, MODEL, OK, OTHER, QUEUED, RUN, TOOL
from whyspan.graph.node import Node
from whyspan.graph.recovery import echoes
from whyspan.index.columnar.forest import NONE, Forest, Mask, codes, numbered
from whyspan.otlp.records import EVALUATION
from whyspan.otlp.span import CONSUMER, FLAG_REMOTE, SERVER

# The attributes that make rows of their own, where a step's kind does not show it.
_NOTED = (names.RUN_PHASE, names.RESOURCE_URI, names.OUTCOME_WRONG, names.DECISION_PURE, names.EFFECT_COMPENSATION)


def choose_skeleton(forest: Forest, steps: Steps, is_within: Mask) -> tuple[Mask, Mask]:
    """Its spans, and the spans whose links it takes with it. `is_within` is for each link."""
    chosen = _unusual(forest, steps)
    linking = _linking(forest, steps, chosen, is_within)
    chosen |= linking | forest.at(forest.cause[linking[forest.effect] & is_within])
    chosen |= _possible_duplicates(forest, steps)
    chosen |= forest.above(chosen)[: forest.count]
    chosen |= _witnesses(forest, steps, ~chosen) | _last_successes(forest, steps, ~chosen)
    return chosen | forest.above(chosen)[: forest.count], linking


def _unusual(forest: Forest, steps: Steps) -> Mask:
    spans, parent, kind = forest.spans, forest.parent[: forest.count], steps["kind"]
    # An absent parent is given the resource of its first child.
    resource = forest.padded(forest.resource, NONE)
    orphans = np.flatnonzero(parent >= forest.count)
    absent, first = np.unique(parent[orphans], return_index=True)
    resource[absent] = forest.resource[orphans[first]]
    return np.asarray(
        (parent == NONE)
        | (resource[parent] != forest.resource)
        | forest.padded(kind == QUEUED, False)[parent]
        | ~((kind == MODEL) | (kind == TOOL) | (kind == AGENT) | (kind == OTHER))
        | (steps["outcome"] != OK)
        | steps["parent_never_exported"].astype(bool)
        | steps.has_any(_NOTED)
        | np.isin(spans["kind"].to_numpy(), (SERVER, CONSUMER))
        | (spans["flags"].to_numpy() & FLAG_REMOTE != 0)
        | (spans["dropped_links"].to_numpy() != 0)
        | pc.match_substring(spans["events"], EVALUATION).to_numpy()
    )


def _linking(forest: Forest, steps: Steps, unusual: Mask, is_within: Mask) -> Mask:
    """A link may move its span's children, stand for a ticket's runs, or leave a gap."""
    is_involved = forest.padded(steps["kind"] == QUEUED, True)[forest.cause] & is_within
    return unusual | (forest.at(forest.effect) & forest.at(forest.parent)) | forest.at(forest.effect[is_involved])


def _possible_duplicates(forest: Forest, steps: Steps) -> Mask:
    """Calls within calls, tool calls with one id, and model calls that two libraries may have recorded."""
    is_model, is_tool = steps["kind"] == MODEL, steps["kind"] == TOOL
    outer = forest.nearest(steps["kind"] != OTHER)
    nested = (is_model | is_tool) & (outer != NONE) & (is_model | is_tool)[outer]
    scope = codes(forest.spans["scope"])
    scopes = np.bincount(forest.trace[_last_of(is_model, forest.trace, scope)], minlength=forest.count)
    twice = forest.in_traces_of(_repeated(forest, is_model, codes(steps["response_id"]))) | (scopes[forest.trace] > 1)
    return np.asarray(nested | _repeated(forest, is_tool, codes(steps["call_id"])) | (is_model & twice))


def _witnesses(forest: Forest, steps: Steps, ordinary: Mask) -> Mask:
    """Of each absent parent's ordinary children: the first, the first with a run id, and the one that ended last."""
    parent = forest.parent[: forest.count]
    orphans = ordinary & (parent >= forest.count)
    earliest = -np.arange(forest.count)
    stamped = orphans & steps["run_id"].astype(bool)
    return (
        _last_of(orphans, parent, by=earliest)
        | _last_of(stamped, parent, by=earliest)
        | _last_of(orphans, parent, by=np.where(forest.end, forest.end, forest.start))
    )


def _last_successes(forest: Forest, steps: Steps, ordinary: Mask) -> Mask:
    """Whether a failure was got over depends on the last success of each operation of its agent."""
    found = np.zeros(forest.count, bool)
    if (failed := steps["outcome"] != OK).any():
        agent = forest.nearest((steps["kind"] == AGENT) | (steps["kind"] == RUN))
        agent = np.where(agent == NONE, forest.count + forest.trace, agent)
        candidates = ordinary & np.isin(agent, agent[failed])
        texts = (steps["kind"], steps["tool"], forest.spans["name"])
        groups = [forest.parent[: forest.count], *map(codes, texts)]
        found = _last_of(candidates, *groups)
        # A tool that only returns what it was given is no success, and then any call before it may be the last.
        tools = found & (steps["kind"] == TOOL)
        echoing = [echoes(Node(span, read_step(span))) for span in forest.objects(tools)]
        group = numbered(*groups)
        found |= candidates & np.isin(group, group[tools][np.array(echoing, bool)])
    return found


def _repeated(forest: Forest, mask: Mask, value: Numbers) -> Mask:
    """Those of these spans whose value another of them has in the same trace."""
    found, rows = np.zeros(forest.count, bool), np.flatnonzero(mask & (value != NONE))
    group = numbered(forest.trace[rows], value[rows])
    found[rows] = np.bincount(group)[group] > 1
    return found


def _last_of(mask: Mask, *groups: Numbers, by: Numbers | None = None) -> Mask:
    """Of these spans, the last of each group, by start unless another order is given."""
    found, rows = np.zeros(len(mask), bool), np.flatnonzero(mask)
    rows = (rows if by is None else rows[np.argsort(by[rows], kind="stable")])[::-1]
    found[rows[np.unique(numbered(*(group[rows] for group in groups)), return_index=True)[1]]] = True
    return found
