// The answer in words: the root cause first, then what else could be, and what cannot be known.

import { get, report } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, ref, sentence } from "./format.js";
import { evidenceTag, icon, levelBadge } from "./parts.js";
import { changed } from "./route.js";

const spanLink = (span) => h("a", { href: changed({ span: ref(span) }) }, span.name);

export function diagnosis(why, parameters) {
  const chosen = Number(parameters.cause ?? 0);
  const cause = why.root_causes[chosen];
  const others = why.root_causes.map((other, place) => ({ other, place })).filter(({ place }) => place !== chosen);
  const alternative = ({ other, place }) => [
    h("a", { href: changed({ cause: place, span: ref(other), open: null }) }, `${place + 1}. ${other.name}`),
    `: ${other.reason}`,
  ];
  const [tabs, opened] = [h(".chips"), h("ul.notes")];
  const note = (label, lines) => lines.length > 0 && tabs.append(noteButton(label, lines, tabs, opened));
  note(counted(others.length, "other candidate"), others.map(alternative));
  note(`${why.ruled_out?.length} ruled out`, (why.ruled_out ?? []).map((span) => [spanLink(span), `: ${span.reason}`]));
  note(counted(why.gaps.length, "gap"), why.gaps.map((gap) => spanLink({ ...gap, name: sentence(gap.message) })));
  note(counted(why.limitations.length, "limit"), why.limitations);
  get("breaks", { id: parameters.id, value: parameters.value }).then(
    ({ findings }) => note(counted(findings.length, "finding"), findings.map(finding)),
    (error) => note("Findings are not available", [error.message]),
  );
  const verdict = cause ? rootCause(cause, chosen) : noCause(why, parameters);
  return h("section.diagnosis", { "aria-label": "Diagnosis", class: cause && "found" }, question(why, parameters), verdict, tabs, opened);
}

function finding({ level, code, message, fix, target }) {
  return [levelBadge(level, code), " ", target ? h("a", { href: changed({ span: target }) }, message) : message, h(".muted", fix)];
}

function noteButton(label, lines, tabs, opened) {
  const onclick = () => {
    const wasOpen = button.ariaExpanded === "true";
    for (const other of tabs.children) other.ariaExpanded = String(other === button && !wasOpen);
    fill(opened, !wasOpen && lines.map((line) => h("li", line)));
  };
  const button = h("button.chip", { type: "button", "aria-expanded": "false", onclick }, label);
  return button;
}

function question({ target }, { value }) {
  const back = !report && h("a", { href: changed({ value: null, cause: null, span: null }) }, "Clear");
  const asked = value ?? report?.value;
  if (asked) return h("p.question", h("span.cut", "Where did ", h("mark", asked), " come from?"), back);
  return target.error && h("p.question", h("span.cut.mono", { title: target.error }, target.error));
}

function rootCause(cause, place) {
  const label = h("span.eyebrow", icon("cause"), place ? `Candidate ${place + 1}` : "Root cause");
  const qualities = [
    cause.confidence === "weak" && h("span.badge.wary", icon("warning"), "Weak evidence"),
    cause.tied && h("span.badge.quiet", "Tied with another"),
  ];
  return [
    h("h2.verdict", label, h("a.cut", { href: changed({ span: ref(cause) }) }, cause.name), evidenceTag(cause.evidence), qualities),
    h("p.reason", sentence(cause.reason)),
  ];
}

function noCause({ state, limitations }, { value }) {
  const fine = !value && state === "ok";
  const advice = fine && !report ? " If the answer is wrong, select the wrong part of an output to ask where it came from." : "";
  return [
    h("h2.verdict", h("span.eyebrow", icon(fine ? "completed" : "missing"), fine ? "Nothing failed" : "No root cause")),
    h("p.reason", fine ? `No failure reached this span.${advice}` : (limitations[0] ?? "The spans do not show one.")),
  ];
}
