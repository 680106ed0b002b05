"""Searches the traces that no edge leads to. Every search goes by the index, and reads few traces."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher

from whyspan.diagnosis.exchanges import Exchanges
from whyspan.dialects.content import fields, words
from whyspan.dialects.messages import ASSISTANT, CALL, TEXT, USER
from whyspan.dialects.step import MODEL, OK, TOOL
from whyspan.graph import keys
from whyspan.graph.node import Node
from whyspan.graph.tables import MAX_NS
from whyspan.graph.trace import Trace
from whyspan.index.lookup import Lookup, narrowed
from whyspan.index.slices import load_traces
from whyspan.store.database import Connection, create_list, sql_file
from whyspan.values.content import Content, Value

SEARCH_DAYS = 30
SEARCH_TRACES = 8
LOST_CONTEXT = "lost_context"
_SEARCH_NS = SEARCH_DAYS * 86_400 * 10**9
_MAX_SEARCHES = 6
_MAX_LOOKUPS = 50
_MAX_WORDS = 300
_SHARED_WORDS = 4


class Search:
    def __init__(self, exchanges: Exchanges) -> None:
        self._exchanges = exchanges
        self._graph = exchanges.graph
        self._read: dict[str, Trace] = {}
        self._searches = 0
        self._lookups = 0

    def find_earlier_turns(self) -> None:
        """A prompt holds replies that no span in sight made: the conversation began in traces of another session id."""
        graph = self._graph
        models = [node for node in graph.upstream() if node.step.kind == MODEL]
        wanted: dict[int, None] = {}
        for model in models[:1] + models[-1:]:
            parts = list(zip(model.step.conversation.prompt, graph.flow(model).sources.get(model, ()), strict=False))
            for place, (part, makers) in reversed(list(enumerate(parts))):
                if part.role == ASSISTANT and not makers and len(wanted) < SEARCH_TRACES:
                    if part.type == TEXT:
                        wanted[keys.exchange_key([earlier for earlier, _ in parts[:place]], part.content)] = None
                    elif part.type == CALL and len(part.call_id or "") >= keys.UNIQUE_ID_CHARACTERS:
                        wanted[keys.key_of(part.call_id)] = None
        if wanted:
            until = min(model.span.start_ns for model in models)
            found = self._hinted(wanted, (keys.SAID, keys.ASKED), until - _SEARCH_NS, models[0].span.end_ns, 1)
            sessions = {model.step.session_id for model in models}
            # Short exchanges recur, so one from a session known to be another is not this conversation's.
            graph.adopt([trace for trace in found if _may_continue(trace, sessions)], continued=True)

    def find_stray_tools(self) -> None:
        """Calls that a model of the slice asked for, and that ran in a trace of their own."""
        graph = self._graph
        requests = (each for flow in set(graph.flows.values()) for each in flow.requests.all if each.tool is None)
        asked = [
            (each.model, each.call) for each in requests if each.model and each.model.span.key in graph.slice.depths
        ]
        if asked:
            wanted = [keys.call_key(call.tool, call.content) for _, call in asked]
            wanted += (keys.key_of(call.call_id) for _, call in asked)
            since, until = min(model.span.start_ns for model, _ in asked), graph.upstream()[0].span.end_ns
            graph.adopt(self._hinted(wanted, (keys.RAN,), since, until, 1), continued=True)

    def find_strays(self) -> None:
        """Runs that began a trace of their own within a tool call of the slice."""
        tools = [node for node in self._graph.upstream() if node.step.kind == TOOL and not node.children]
        wanted = {tool: _tail_keys(tool) for tool in tools[:_MAX_WORDS]}
        if not any(wanted.values()):
            return
        since, until = min(tool.span.start_ns for tool in tools), max(tool.span.end_ns for tool in tools)
        for trace in self._hinted({key for each in wanted.values() for key in each}, (keys.ALONE,), since, until, 4):
            root = trace.order[0]
            opening = keys.opening_keys(root, [node for node in trace.order if node.step.kind == MODEL])
            if tool := next((tool for tool in tools if wanted.get(tool, set()) & opening and _spans(tool, root)), None):
                self._adopt_stray(tool, trace)

    def stray_with(self, tool: Node, value: Value) -> Node | None:
        """A run within the tool call that ended on this value, and that shares some wording with the call."""
        if not value.is_distinctive or tool.children or tool in self._graph.strays or not self._may_search():
            return None
        bounds = {"since": tool.span.start_ns, "until": min(tool.span.end_ns, MAX_NS), "count": SEARCH_TRACES}
        for trace in self._traces(self._graph.connection, "traces_within", bounds):
            root, models = trace.order[0], [node for node in trace.order if node.step.kind == MODEL]
            if models and not root.missing and not root.span.links and _spans(tool, root):
                asked = [part.content for part in models[0].step.conversation.prompt if part.role == USER]
                answer = self._exchanges[models[-1]]
                is_related = _share_words(asked, tool.step.arguments) or _share_words(
                    models[-1].step.output, tool.step.result
                )
                if is_related and answer.put_out(value):
                    self._adopt_stray(tool, trace)
                    return root
        return None

    def writer_of(self, reader: Node, value: Value) -> Node | None:
        """The latest call that put this value into a store, from which `reader` took it."""
        graph = self._graph
        self._lookups += 1
        if value.is_common or self._lookups > _MAX_LOOKUPS:
            return None
        writers = list(self._writers(reader, value, graph.traces.values()))
        if not writers and self._may_search():
            until = reader.span.start_ns
            found = self._hinted(_word_keys(reader, value), (keys.GIVEN,), until - _SEARCH_NS, until, SEARCH_TRACES)
            writers = list(self._writers(reader, value, found))
        if writer := max(writers, key=lambda node: node.span.end_ns, default=None):
            graph.adopt([self._read.get(writer.span.trace_id) or graph.traces[writer.span.trace_id]])
            graph.limitations[
                f"The write behind '{reader.label}' was matched by its value, among the {SEARCH_TRACES} likeliest "
                f"traces of the last {SEARCH_DAYS} days. An untraced writer would not show."
            ] = None
            return graph.nodes[writer.span.key]
        return None

    def calls_like(self, tool: Node) -> list[Node]:
        """The same tool's successful calls: those in sight or, if they are too few, those of recent traces."""

        def among(traces: Iterable[Trace]) -> list[Node]:
            calls = (node for trace in traces for node in trace.order if node.step.kind == tool.step.kind)
            return [n for n in calls if n.label == tool.label and n.step.outcome == OK]

        found = among(self._graph.traces.values())
        if len(found) < 3 and tool.step.tool and self._may_search():
            until = min(tool.span.start_ns, MAX_NS)
            bounds = {"since": until - _SEARCH_NS, "until": until, "count": SEARCH_TRACES}
            named = {"tool": tool.step.tool, "service": tool.span.resource.service}
            found += among(self._traces(self._graph.connection, "tool_traces", named | bounds))
        return found

    def _writers(self, reader: Node, value: Value, traces: Iterable[Trace]) -> Iterator[Node]:
        for trace in traces:
            for node in trace.order:
                step = node.step
                if step.kind not in (TOOL, reader.step.kind) or step.outcome != OK or not node.ended_before(reader):
                    continue
                exchange = self._exchanges[node]
                if node.label == reader.label and exchange.put_out(value) and not exchange.was_given(value):
                    break  # That run had the value from the same source, so what it did next is a use and no write.
                if step.kind == TOOL and exchange.was_given(value) and self._stores(node, reader, value):
                    yield node

    def _stores(self, writer: Node, reader: Node, value: Value) -> bool:
        """The two calls name one key and what was written came back whole, or what came back is too long for chance."""
        reading = self._exchanges[reader]
        given = [each for each in self._exchanges[writer].arguments.fields if not each.is_common]
        stored = [each for each in given if Content(each.leaf.text).find(value) and reading.put_out(each)]
        asked = {each.key for each in reading.arguments.fields if not each.is_common}
        if not stored:
            return False
        if any(each.key in asked for each in given if each not in stored):
            return True
        is_all = not asked and any(each.words == words(reader.step.result) for each in stored)
        return value.is_distinctive and (is_all or any(len(each.text.split()) >= 5 for each in stored))

    def _adopt_stray(self, tool: Node, trace: Trace) -> None:
        self._graph.adopt([trace])
        root = self._graph.traces[trace.id].order[0]
        self._graph.strays.setdefault(tool, []).append(root)
        self._graph.add_match(root, tool, LOST_CONTEXT, None)

    def _may_search(self) -> bool:
        self._searches += 1
        if self._searches > _MAX_SEARCHES:
            self._graph.limitations["Other traces were searched for only the first few values."] = None
        return self._searches <= _MAX_SEARCHES

    def _hinted(self, wanted: Iterable[int], kinds: tuple[str, ...], since: int, until: int, each: int) -> list[Trace]:
        connection, ranked = self._graph.connection, list(wanted)
        lookup = Lookup.of(connection)
        if ranked:
            lookup.read_content_between(since, until)
        if not (files := lookup.files("hints", lookup.parts_with("hints", "key", ranked, kinds))):
            return []
        create_list(connection, "wanted_keys", "key", list(map(str, ranked)))
        bounds = {"kinds": list(kinds), "since": since, "until": min(until, MAX_NS), "each": each}
        with narrowed(connection, {"hints": files}) as cursor:
            return self._traces(cursor, "hinted", bounds)

    def _traces(self, connection: Connection, query: str, parameters: Mapping[str, object]) -> list[Trace]:
        """Only those that are not in the graph."""
        rows = connection.execute(sql_file("whyspan.diagnosis", query), parameters).fetchall()
        ids = [trace_id for (trace_id,) in dict.fromkeys(rows) if trace_id not in self._graph.traces][:SEARCH_TRACES]
        if unread := [trace_id for trace_id in ids if trace_id not in self._read]:
            self._read.update((trace.id, trace) for trace in load_traces(self._graph.connection, unread))
        return [self._read[trace_id] for trace_id in ids if trace_id in self._read]


def _may_continue(trace: Trace, sessions: set[str | None]) -> bool:
    models = [node.step for node in trace.order if node.step.kind == MODEL]
    if any(step.session_id is None or step.session_id in sessions for step in models) or not models:
        return True
    return len(words(models[-1].output)) >= _SHARED_WORDS


def _tail_keys(tool: Node) -> set[int]:
    values = (*(value for _, value in fields(tool.step.arguments)), tool.step.result)
    return {key for key in map(keys.tail_key, values) if key is not None}


def _word_keys(reader: Node, value: Value) -> Iterator[int]:
    """The keys that a stored value would have, were it any run of words in the reader's result. Likeliest first."""
    result, own = words(reader.step.result), value.words
    centre = next((place for place, word in enumerate(result) if own and word == own[0]), 0)
    near = result[max(0, centre - _MAX_WORDS // 4) : centre + _MAX_WORDS]
    yield keys.key_of(*own[-keys.TAIL_WORDS :])
    for size in range(keys.TAIL_WORDS, 0, -1):
        yield from (keys.key_of(*near[start : start + size]) for start in range(len(near) - size + 1))


def _spans(tool: Node, root: Node) -> bool:
    return tool.span.start_ns <= root.span.start_ns and root.span.end_ns <= tool.span.end_ns


def _share_words(one: object, other: object) -> bool:
    return longest_shared_run(words(one), words(other)) >= _SHARED_WORDS


def longest_shared_run(one: list[str], other: list[str]) -> int:
    """The length of the longest run of words that both have."""
    return SequenceMatcher(None, one[:_MAX_WORDS], other[:_MAX_WORDS], autojunk=False).find_longest_match().size
