// Runs and traces, with what is broken and how much is covered.

import { latestOnly } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, duration, LOCAL_TIME, moment, number, sentence, words } from "./format.js";
import {
  blank,
  cost,
  filterField,
  icon,
  levelBadge,
  loading,
  pager,
  problem,
  runBadge,
  searchBox,
  stateIcon,
  stateName,
  table,
  tone,
} from "./parts.js";
import { changed, href } from "./route.js";
import { welcome } from "./welcome.js";

const PAGE = 50;
const TONES = ["bad", "wary", "busy", "good", "quiet"];

export function overviewView() {
  const [getRuns, getFindings] = [latestOnly(), latestOnly()];
  const search = searchBox("Search text, names and ids");
  const fields = [
    filterField("user", "User"),
    filterField("since", "From", LOCAL_TIME),
    filterField("until", "To", LOCAL_TIME),
  ];
  const [figures, filters, sources, list] = [h(".figures"), h(".chips"), h("span"), h(".sheet", loading())];
  const aside = h("aside.side", h(".sheet", loading()));
  const toolbar = h(
    ".toolbar.filters",
    search.element,
    fields.map((field) => field.element),
    sources,
  );
  const content = [h("section.primary", figures, toolbar, filters, list), aside];
  const element = h(".page.overview", content);
  const source = h("select.button", { "aria-label": "Source", onchange: chooseSource });
  let [parameters, listing, health, isLarge] = [null, null, null, false];
  let totals = { total: null, states: null, complaints: 0, sources: null };

  function chooseSource() {
    location.assign(changed({ source: source.value, offset: null }));
  }

  function paint() {
    if (listing.total === 0) return element.querySelector(".welcome") ?? fill(element, welcome());
    if (!list.isConnected) fill(element, content);
    fill(figures, headline(totals, health));
    fill(filters, chips(totals, parameters));
    // Drawn anew, an open list of options would close.
    if (totals.sources && source.length !== totals.sources.length + 1) {
      const options = ["", ...totals.sources].map((value) => h("option", { value }, value || "Any source"));
      fill(sources, totals.sources.length > 0 && fill(source, options));
    }
    source.value = parameters.source ?? "";
    const { runs, matches, more_matches: hasMore } = listing;
    // An early list has no filter, so the last total stands in for its count.
    const [total, more] =
      listing.total === null && totals.total >= matches ? [totals.total, false] : [matches, hasMore];
    const pages = pager({ offset: Number(parameters.offset ?? 0), shown: runs.length, total, more, limit: PAGE });
    list.ariaBusy = "false";
    fill(list, runs.length ? [runTable(runs), pages] : noMatch());
  }

  async function load(what) {
    listing = await getRuns("runs", { ...parameters, limit: PAGE, ...what });
    if (listing.total === null) isLarge = true;
    else totals = listing;
    paint();
  }

  // Findings take longest, and the states rest on them, so the first list does not wait for them.
  // Nor do the states wait for the totals of a large store.
  async function refresh() {
    try {
      if (!health) await load({ early: true, quick: true });
      if (isLarge) await load({ early: true, findings: true });
      health = await getFindings("findings");
      fill(aside, findingsPanel(health.groups), coveragePanel(health.coverage));
      await load({ findings: true });
    } catch (error) {
      fill(list, problem(error)).ariaBusy = "false";
    }
  }

  function update(given) {
    parameters = given;
    search.follow(given.q);
    for (const field of fields) field.follow(given);
    list.ariaBusy = "true";
    return refresh();
  }

  return { element, update, refresh };
}

function headline(listing, health) {
  const count = (...states) =>
    listing.states ? number(states.reduce((sum, state) => sum + (listing.states[state] ?? 0), 0)) : "…";
  const figure = (label, value) => h(".figure", h("span.muted", label), h("strong", value));
  const findings = health?.groups.reduce((sum, group) => sum + group.count, 0);
  return [
    figure("Runs and traces", listing.total ? number(listing.total) : "…"),
    figure("Failed", count("failed")),
    figure("Broken or never ended", count("broken", "never_started", "never_finished")),
    figure("Findings", health ? number(findings) : "…"),
    figure("Cost", listing.total ? cost(listing) || "–" : "…"),
  ];
}

function chips({ states, total, complaints }, parameters) {
  const chip = (key, changes, on, ...label) =>
    h("a.chip", { href: changed({ ...changes, offset: null }), "aria-current": on && "true", "data-key": key }, label);
  const ordered = Object.keys(states ?? {}).sort((a, b) => TONES.indexOf(tone(a)) - TONES.indexOf(tone(b)));
  const { state: chosen, finding, session, complained } = parameters;
  return [
    chip("all", { state: null }, !chosen, "All", h("span.count", total ? number(total) : "…")),
    ordered.map((state) => {
      const mark = h("span.tinted", { class: tone(state) }, stateIcon(state));
      return chip(state, { state }, state === chosen, mark, stateName(state), h("span.count", number(states[state])));
    }),
    chip(
      "finding",
      { finding: finding ? null : "any" },
      !!finding,
      finding && finding !== "any" ? `${finding} ×` : "With findings",
    ),
    (complaints > 0 || complained) &&
      chip(
        "complained",
        { complained: complained ? null : "1" },
        !!complained,
        h("span.tinted.bad", icon("thumbs_down")),
        "Thumbs down",
        h("span.count", number(complaints ?? 0)),
      ),
    session && chip("session", { session: null }, true, `Session ${session} ×`),
  ];
}

function runTable(runs) {
  const row = (run) => {
    const label = run.label ?? run.id;
    const { match, complaint, problem: shared } = run;
    const address = match
      ? href("conversation", { id: run.target, span: `${run.trace_id}:${match.span_id}` })
      : href("why", { id: run.target });
    const link = h("a.cover", { href: address, title: label }, label);
    const said = complaint && h("span.badge.plain.bad", { title: complaint }, icon("thumbs_down"), "Thumbs down");
    const recurs =
      shared?.id &&
      h("a.raised.recurs", { href: href("problems", { id: shared.id }), title: shared.title }, "Recurring problem");
    const calls = [
      run.outside_runs && "outside its runs",
      run.model_calls && counted(run.model_calls, "model call"),
      run.tool_calls && counted(run.tool_calls, "tool call"),
      run.failed_spans && counted(run.failed_spans, "failed span"),
    ];
    const filter = (name, id) =>
      id &&
      h(
        ".cut",
        { title: `Only the ${name} ${id}` },
        h("a.raised", { href: changed({ [name]: id, offset: null }) }, id),
      );
    const found = (run.findings ?? []).map(({ level, code, count }) =>
      levelBadge(level, count > 1 ? `${code} ×${count}` : code),
    );
    return h(
      "tr.linked",
      h("td", run.state ? runBadge(run) : h("span.badge.quiet", "Checking…")),
      h(
        "td.wide",
        h(".line", link, recurs, said, found),
        h(".muted.cut", [run.service, ...calls].filter(Boolean).join(" · ")),
        match && h(".match.cut", match.excerpt),
      ),
      h("td.minor", run.source ?? h("span.muted", "trace")),
      h("td.session.minor", filter("user", run.user_id), filter("session", run.session_id)),
      h("td.muted", moment(run.time)),
      h("td.right", duration(run.duration_ms)),
      h("td.right", cost(run) || h("span.muted", "–")),
    );
  };
  return table(["State", "Run", "Source", "User, session", "Began", ">Took", ">Cost"], runs.map(row));
}

const noMatch = () => blank("Nothing matches", h("a", { href: href("") }, "Clear the filters"));

function findingsPanel(groups) {
  const example = ({ message, target }) =>
    h("li", target ? h("a.quiet-link", { href: href("why", { id: target }) }, sentence(message)) : sentence(message));
  const group = ({ level, code, count, latest, fix }) =>
    h(
      ".finding",
      h(
        "a.line",
        { href: href("", { finding: code }) },
        levelBadge(level, sentence(words(code))),
        h("span.count", number(count)),
      ),
      h("ul", latest.slice(0, groups.length > 3 ? 1 : 3).map(example)),
      h("p.muted", fix),
    );
  return h(
    "section.sheet.padded",
    h("h2", "Broken chains"),
    groups.length ? groups.map(group) : h("p.muted", "No findings."),
  );
}

function coveragePanel({ calls, in_runs: inRuns, groups }) {
  if (!calls) return h("section.sheet.padded", h("h2", "Coverage"), h("p.muted", "There are no model or tool calls."));
  const share = Math.floor((100 * inRuns) / calls); // Rounded down, so that 100% means all.
  const row = (group) => {
    const source = group.source ?? (group.in_runs ? "unknown source" : "no run");
    const name = h(
      "span.cut",
      group.service,
      h("span.muted", ` · ${source}${group.without_queue ? " (no queue)" : ""}`),
    );
    return h("li.line", name, h("span.count", `${number(group.in_runs)} of ${number(group.calls)}`));
  };
  return h(
    "section.sheet.padded",
    h("h2.line", "Coverage", h("span.count", `${share}%`)),
    h(".meter", h("div", { style: { width: `${share}%` } })),
    h("p.muted", `${number(inRuns)} of ${number(calls)} model and tool calls belong to a run.`),
    h("ul.coverage", groups.map(row)),
  );
}
