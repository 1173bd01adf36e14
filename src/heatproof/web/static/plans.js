// Plans: what an operation has changed, what it has left to do, and what an action would do.

import { now } from "./api.js";
import { h } from "./dom.js";
import { groupBy } from "./folding.js";
import { difference } from "./history.js";
import { ago, byName, capital, card, change, empty, loaded, note, paged, prose, shortType, stateOf, status } from "./parts.js";
import { spansOf } from "./spans.js";
import { chosenOperation } from "./timeline.js";
import { parentOf } from "./watch.js";

const SIGNS = { replace: "±", "may replace": "?", delete: "−", update: "~", retry: "!", finish: "…", create: "+", retain: "=" };
const MOST_NOTES = 6;

const verb = (action, text = capital(action)) =>
  h("span.verb", { class: action.replace(" ", "-") }, h("b", { "aria-hidden": true }, SIGNS[action] ?? "·"), text);

function notes(kind, title, list) {
  const items = list.map((each) => h("li", h("span.path", each.resource), ": ", prose(each.text)));
  const rest = items.length > MOST_NOTES && h("details", h("summary", `${items.length - MOST_NOTES} more`), h("ul", items.slice(MOST_NOTES)));
  return list.length > 0 && note(kind, h("strong", title), h("ul", items.slice(0, MOST_NOTES)), rest);
}

function entries(state, all) {
  const order = Object.keys(SIGNS);
  const changed = all.filter((each) => each.action !== "unchanged")
    .sort((a, b) => order.indexOf(a.action) - order.indexOf(b.action) || byName(a.name, b.name));
  const [shown, more] = paged(state, changed, 50);
  const rows = shown.map((each) => h("li", { key: each.name },
    verb(each.action),
    h("div",
      h("span.path", each.name), " ", h("span.muted", shortType(each.type)),
      each.reason && !(each.changes?.length && each.reason.endsWith(" changed")) && h(".muted", each.reason),
      each.action !== "create" && each.changes?.map((it) =>
        h(".property", h("code", it.property), change(it.old, it.new), it.forces_replacement && h("span.tag", "forces replacement")))),
    each.status && status(each.status)));
  const totals = groupBy(changed, (each) => each.action).map((group) => verb(group[0].action, `${capital(group[0].action)} ${group.length}`));
  const unchanged = all.length - changed.length;
  return [
    h(".totals", totals, !changed.length && h("span", "No resource changes."), unchanged > 0 && h("span.muted", `${unchanged} unchanged`)),
    rows.length > 0 && h("ul.entries", rows),
    more,
  ];
}

/** To the planner, a resource that is half made needs an update. */
function unfinished(entry) {
  const [, progress] = entry.action === "update" && entry.reason.match(/^it is [A-Z]+_(IN_PROGRESS|FAILED)$/) || [];
  return progress ? { ...entry, action: progress === "FAILED" ? "retry" : "finish", reason: "" } : entry;
}

export const preview = (state, plan) => h(".plan",
  notes("failed", "This cannot be done", plan.problems),
  notes("warning", "Destroys data or cannot be undone", plan.irreversible),
  notes("plain", "Links that move", plan.moves),
  !plan.problems.length && entries(state, plan.resources.map(unfinished)));

function done(page, operation, events) {
  const { resources } = page.watch;
  const spans = spansOf(events, operation, resources, operation.ended_at ?? now());
  const outers = new Set(spans.map((each) => parentOf(each.path))); // What is inside says it all.
  return groupBy(spans.filter((each) => !outers.has(each.path)), (each) => each.path).map((its) => {
    const [span] = its.toSorted((a, b) => !!a.isDelete - !!b.isDelete);
    const action = span.status.split("_")[0].toLowerCase();
    const replaces = action === "create" && ((its.some((each) => each.isDelete) && operation.action !== "CREATE") || span.why?.startsWith("replaces"));
    const last = its.findLast((each) => !each.isDelete) ?? span;
    const reason = stateOf(last.status) === "failed" ? last.reason : span.why;
    return { name: span.path, type: resources.get(span.path)?.type ?? "", action: replaces ? "replace" : action, reason, status: last.status };
  });
}

/** It reads the cloud, so it is worked out once and then only on request. */
function rest(page, state, operation) {
  if (state.number !== operation.number) Object.assign(state, { number: operation.number, at: now() });
  const entry = page.watch.get("plans/rest", state.at);
  const again = h("button", { onclick: () => (state.at = now()), "aria-disabled": entry.isLoading }, "Refresh");
  return card("Still to do", h(".legend", h("span.muted", "Planned ", ago(state.at)), again),
    h(".padded", loaded(entry, (plan) => preview(state, plan), "Reading the cloud…")));
}

export function plan(page, state) {
  const { stack } = page.watch;
  const [operation, picker, revisions] = chosenOperation(page, "plan");
  const isLast = operation === stack.operation, name = operation.action.toLowerCase();
  const isOpen = isLast && /^(CREATE|UPDATE|ROLLBACK|DELETE)$/.test(operation.action) && (stack.running || stateOf(stack.status) === "failed");
  const before = revisions.findLast((each) => each.number < operation.number && each.goal && (each.applied || operation.action === "ROLLBACK"));
  const canCompare = before && operation.goal && revisions.some((each) => each.number === operation.number) && stack.status !== "DELETE_COMPLETE";
  return [
    h(".toolbar", picker),
    h(".columns",
      canCompare && card(`What was asked for, against revision ${before.number}`, null, difference(page, before.number, operation.number)),
      isOpen && rest(page, page.state("rest"), operation),
      card(operation.ended_at ? `What this ${name} changed` : `What this ${name} has begun`, null,
        loaded(page.watch.eventsOf(operation.number), (events) => {
          const list = done(page, operation, events);
          return list.length ? h(".padded.plan", entries(state, list)) : empty(events.length ? "No resource was changed" : "Its events are no longer kept");
        }))),
  ];
}
