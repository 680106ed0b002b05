"""Explains one span: its slice, the value or the error that reached it, and what cannot be known."""

from whyspan.analysis.absences import find_gaps, run_states, unrecorded_content
from whyspan.analysis.blame.elsewhere import Elsewhere
from whyspan.analysis.blame.inquiry import Inquiry
from whyspan.analysis.blame.scene import Scene
from whyspan.analysis.blame.trail import Suspect, hops
from whyspan.analysis.blame.verdict import rank, rule_out
from whyspan.analysis.explanation import WEAK, Explanation, RootCause, SpanView, edge_view, span_view
from whyspan.analysis.timing import critical_path, totals
from whyspan.graph.lookup import Lookup, narrowed
from whyspan.graph.tables import MATCHED
from whyspan.graph.trace import Node
from whyspan.otlp.span import SpanKey
from whyspan.store.database import Connection, sql_file


def explain(connection: Connection, target: SpanKey, value: str | None = None) -> Explanation:
    """With `value`, the question is where that text came from."""
    scene = Scene(connection, target)
    elsewhere = Elsewhere(scene)
    elsewhere.find_earlier_turns()
    elsewhere.find_stray_tools()
    elsewhere.find_strays()
    states = run_states(connection, scene.upstream())
    node = scene.nodes.get(target)
    suspects = _suspects(Inquiry(scene, elsewhere, states), scene, node, value) if node else []
    causes = rank(scene, elsewhere, suspects)
    views = {key: span_view(key, scene.nodes.get(key), depth) for key, depth in scene.slice.depths.items()}
    upstream = scene.upstream()
    return Explanation(
        target=views[target],
        root_causes=causes,
        slice=[view for key, view in views.items() if key != target],
        edges=list(map(edge_view, scene.slice.edges)),
        gaps=list(find_gaps(connection, views, scene.nodes, states)),
        limitations=[*scene.limitations, *unrecorded_content(upstream), *_caveats(causes, views[target], value)],
        ruled_out=rule_out(scene, causes, suspects),
        critical_path=critical_path(scene, node) if node else [],
        totals=totals(upstream),
    )


def _suspects(inquiry: Inquiry, scene: Scene, target: Node, value: str | None) -> list[Suspect]:
    if value and (suspects := inquiry.about_value(target, value)) is not None:
        return suspects
    if not inquiry.has_failed(target):
        facts = Lookup.of(scene.connection).of_traces("facts", [scene.target.trace_id])
        with narrowed(scene.connection, {"facts": facts}) as cursor:
            marks = cursor.execute(sql_file("whyspan.analysis", "marked"), scene.target._asdict()).fetchall()
        if marks:
            return inquiry.about_wrong_outcome(target, marks[0][0])
    suspects = inquiry.about_outcome(target)
    for followed in inquiry.followed:
        hops(scene, followed.visit)
    return suspects


def _caveats(causes: list[RootCause], target: SpanView, value: str | None) -> list[str]:
    if not causes:
        hint = "If its output is wrong, give the wrong part with --value."
        return [hint] if target.result and not value else []
    first = causes[0]
    caveats = {
        "The trace gives no reason to prefer one of the causes that are marked as tied.": first.tied,
        "The evidence is weak: the value was changed on its way, or nothing singles it out.": first.confidence == WEAK,
        "A matched edge rests on a value that reappears, and not on a recorded link.": first.evidence == MATCHED,
    }
    return [caveat for caveat, applies in caveats.items() if applies]
