// The answer in words: the root cause first, then what else could be, and what cannot be known.

import { get, post, report } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, ref, sentence, words } from "./format.js";
import { evidenceTag, icon, levelBadge } from "./parts.js";
import { changed } from "./route.js";

const spanLink = (span) => h("a", { href: changed({ span: ref(span) }) }, span.name);
const withCode = (text) => text.split("`").map((piece, place) => (place % 2 ? h("span.mono", piece) : piece));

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
  note(
    `${why.ruled_out?.length} ruled out`,
    (why.ruled_out ?? []).map((span) => [spanLink(span), `: ${span.reason}`]),
  );
  note(
    counted(why.gaps.length, "gap"),
    why.gaps.map((gap) => spanLink({ ...gap, name: sentence(gap.message) })),
  );
  note(
    counted(why.replays?.length, "replay"),
    (why.replays ?? []).map((replay) => [spanLink(replay), `: ${replay.diagnosis}`]),
  );
  note(counted(why.limitations.length, "limit"), why.limitations);
  get("breaks", { id: ref(why.target), value: parameters.value, version: why.version }).then(
    ({ findings }) => note(counted(findings.length, "finding"), findings.map(finding)),
    (error) => note("Findings are not available", [error.message]),
  );
  const verdict = cause ? rootCause(cause, chosen, why.places[ref(cause)]) : noCause(why, parameters);
  const story = h(".narration");
  const actions = h(".line", tabs, why.narrator && narrateButton(why, parameters, story));
  const properties = { "aria-label": "Diagnosis", class: cause && "found" };
  return h("section.diagnosis", properties, question(why, parameters), verdict, actions, opened, story);
}

function narrateButton({ target, narrator, version }, { value }, story) {
  async function onclick() {
    button.disabled = true;
    fill(story, h("p.muted", `Asking ${narrator}…`));
    try {
      const { model, text, note } = await post("narration", { id: ref(target), value, version });
      fill(
        story,
        h("h3", `Narration by the model ${model}: opinion, not evidence`),
        text && h("p", text),
        note && h("p.muted", note),
      );
    } catch (error) {
      fill(story, h("p.muted", error.message));
    }
    button.disabled = false;
  }
  const title = `Sends this slice to ${narrator}`;
  const button = h("button.chip.narrate", { type: "button", title, onclick }, icon("model"), "Narrate");
  return button;
}

function finding({ level, code, message, fix, target }) {
  return [
    levelBadge(level, code),
    " ",
    target ? h("a", { href: changed({ span: target }) }, message) : message,
    h(".muted", fix),
  ];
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

function rootCause(cause, place, { tool = null, agent = null } = {}) {
  const unsaid = (name) => name && !cause.name.includes(name);
  const where = [unsaid(tool) && tool, unsaid(agent) && `in ${agent}`].filter(Boolean).join(" ");
  const label = h("span.eyebrow", icon("cause"), place ? `Candidate ${place + 1}` : "Root cause");
  const qualities = [
    cause.confidence === "weak" && h("span.badge.wary", icon("warning"), "Weak evidence"),
    cause.failure_class && h("span.badge.quiet", `Class: ${words(cause.failure_class)}`),
    cause.tied && h("span.badge.quiet", "Tied with another"),
  ];
  return [
    h(
      "h2.verdict",
      label,
      h("a.cut", { href: changed({ span: ref(cause) }) }, cause.name),
      where && h("span.where.muted.cut", where),
      evidenceTag(cause.evidence),
      qualities,
    ),
    h("p.reason", sentence(cause.reason)),
    cause.suggestion && h("p.suggestion", h("strong", "Try: "), withCode(cause.suggestion)),
  ];
}

function noCause({ state, limitations }, { value }) {
  const fine = !value && state === "ok";
  const advice =
    fine && !report ? " If the answer is wrong, select the wrong part of an output to ask where it came from." : "";
  return [
    h("h2.verdict", h("span.eyebrow", icon(fine ? "completed" : "missing"), fine ? "Nothing failed" : "No root cause")),
    h("p.reason", fine ? `No failure reached this span.${advice}` : (limitations[0] ?? "The spans do not show one.")),
  ];
}
