// Who delegated to whom, with the model that each asked for and the one that ran.

import { latestOnly } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, number, tokens } from "./format.js";
import { blank, cost, icon, loading, pager, problem, searchBox, stateBadge, table } from "./parts.js";
import { href, linkTo } from "./route.js";

const PAGE = 50;
const INDENT = 20;
const MAX_INDENTS = 8;

export function sessionsView() {
  const get = latestOnly();
  const search = searchBox("Search session ids");
  const list = h(".sheet", loading());
  const element = h(".page", h("section.primary", h(".toolbar", h("h1", "Sessions"), search.element), list));
  let parameters = null;

  /** Whether it has counted the whole store. */
  async function load(early) {
    const { agents, trees, matches, total } = await get("sessions", { ...parameters, limit: PAGE, early });
    const [offset, more] = [Number(parameters.offset ?? 0), total === null];
    const pages = pager({ offset, shown: trees, total: matches, more, limit: PAGE });
    const open = ({ target }) => ({ href: href("why", { id: target }) });
    fill(list, agents.length ? [agentTable(agents, open), pages] : none(parameters));
    return !more;
  }

  async function refresh() {
    try {
      if (!(await load(true))) await load(false);
    } catch (error) {
      fill(list, problem(error));
    }
  }

  function update(given) {
    parameters = given;
    search.follow(given.q);
    refresh();
  }

  return { element, update, refresh };
}

function none({ q, offset }) {
  if (q || offset) return blank("Nothing matches", h("a", { href: href("sessions") }, "Show all sessions"));
  return blank("No sessions", h("p.muted", "No span has a session id, an agent, a model call or a tool call."));
}

/** The agents of one investigation. */
export function delegationPane({ sessions }) {
  const select = ({ target }) => linkTo({ span: target });
  return { element: h(".scroller.padded", h(".sheet", agentTable(sessions, select))) };
}

function outcome({ state, failed_below: failedBelow }) {
  if (failedBelow && (!state || state === "completed")) return h("span.badge.wary", icon("warning"), "Delegate failed");
  return state && stateBadge(state);
}

function agentTable(agents, link) {
  const ran = ({ requested, ran: model, calls }) =>
    h(
      "div",
      model ?? "unknown",
      h("span.muted", ` ×${number(calls)}`),
      requested && requested !== model && h(".muted", `asked for ${requested}`),
    );
  const row = (each) => {
    const { agent, session_id: session, label, service, depth, models, total, left_out: leftOut } = each;
    const notes = [
      session ? agent && `session ${session}` : "no session id",
      !depth && each.parent_session_id && `delegated by ${each.parent_session_id}, which is not here`,
      agent ? service : label,
      leftOut && `${counted(leftOut, "more row")} of this tree not shown`,
    ];
    const detail = notes.filter(Boolean).join(" · ");
    const indent = { paddingLeft: `${Math.max(0, Math.min(depth, MAX_INDENTS) - 1) * INDENT}px` };
    const name = h(
      ".cut",
      h("a.cover", link(each), agent ?? session ?? service),
      h(".muted.cut", { title: detail }, detail),
    );
    return h(
      "tr.linked",
      { class: !depth && "top" },
      h("td.wide", h(".branch", { style: indent }, depth > 0 && icon("branch"), name)),
      h("td", outcome(each)),
      h("td.minor", models.map(ran)),
      h("td.right.minor", tokens(each)),
      h("td.right", cost(each)),
      h("td.right.total", total && [h("strong", cost(total)), h(".muted", tokens(total))]),
    );
  };
  return table(["Who", "State", "Model", ">Own tokens", ">Own cost", ">With delegates"], agents.map(row));
}
