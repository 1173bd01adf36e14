// The tabs that are plain lists: resources, events and outputs.

import { h, redraw } from "./dom.js";
import {
  ago, capital, card, choice, clock, copy, empty, icon, loaded, matches, note, paged, problem, search,
  stateOf, STATES, status, table, tally, valueOf, withoutRequestId,
} from "./parts.js";

export function resources(page, state) {
  if (page.watch.refusal) return problem(page.watch.refusal);
  const all = [...page.watch.resources.values()], counts = tally(all);
  const kind = counts.some(([each]) => each === state.kind) ? state.kind : "";
  const kinds = [["", all.length], ...counts].map(([each, n]) => [each, [capital(STATES[each] ?? "all"), h("span.count", n)]]);
  const found = all.filter((each) => (!kind || stateOf(each.status) === kind) && matches(state, each.path, each.type, each.id));
  const [shown, more] = paged(state, found);
  const rows = shown.map((each) => h("tr", { key: each.path },
    h("td.name", page.link(each.path), stateOf(each.status) === "failed" && !each.children.length && h(".reason", { title: each.reason }, withoutRequestId(each.reason))),
    h("td", status(each.status)),
    h("td.muted.type", each.type),
    h("td.wide", each.id && h("code.muted.id", { title: each.id }, each.id)),
    h("td.muted.wide", !!each.status_at && ago(each.status_at))));
  return [
    h(".toolbar", search(state, "Filter by name, type or id"), choice("Show", kinds, kind, (each) => (state.kind = each))),
    card("", null, rows.length ? table(["Resource", "Status", "Type", "ID", "Changed"], rows) : empty("No resources"), more),
  ];
}

export function events(page, state) {
  const { watch } = page;
  if (!watch.events.length) return loaded(watch.get("events"), () => card("", null, empty("No events")));
  const kinds = { all: () => true, failed: (each) => stateOf(each.status) === "failed", stack: (each) => !each.resource };
  const kind = state.kind ?? "all";
  const found = watch.events.filter((each) => kinds[kind](each) && matches(state, each.resource, each.status, each.reason, each.physical_id));
  const [shown, more] = paged(state, found.reverse());
  const rows = shown.map((each) => h("tr", { key: each.id, class: !each.resource && "own" },
    h("td.muted.nowrap", clock(each.at)),
    h("td.name", each.resource ? page.link(each.resource) : h("span.mark", icon("layers"), watch.stack.name)),
    h("td", status(each.status)),
    h("td.text", each.reason || (stateOf(each.status) !== "progress" && each.physical_id && h("code.muted", each.physical_id)))));
  const readOlder = () => watch.readOlder().then(() => null, (error) => error).then((error) => ((state.error = error), redraw()));
  const options = [["all", "All"], ["failed", "Failures"], ["stack", "The stack's own"]];
  return [
    h(".toolbar", search(state, "Filter events"), choice("Show", options, kind, (each) => (state.kind = each))),
    card("", null,
      rows.length ? table(["Time", "Resource", "Status", "Detail"], rows) : empty("No event matches"),
      more || (watch.hasOlder && h(".more", h("button", { onclick: readOlder }, "Load older events")))),
    state.error && problem(state.error),
  ];
}

function output(page, revealed, { name, description, error, secret, value }) {
  const reveal = () => page.watch.request("POST", "outputs", { name })
    .catch((failure) => ({ failure })).then((reply) => (revealed.set(name, reply), redraw()));
  const told = secret ? revealed.get(name) : { value };
  const isShown = told && !told.failure;
  const toggle = h("button", { key: "toggle", onclick: isShown ? () => revealed.delete(name) : reveal, "aria-label": `${isShown ? "Hide" : "Reveal"} ${name}` }, isShown ? "Hide" : "Reveal");
  return h("tr", { key: name },
    h("td.name", name, description && h(".muted.plain", description)),
    h("td", error ? note("failed", error) : h(".copyable",
      isShown ? valueOf(told.value) : h("span.muted.mark", icon("lock"), "Secret"),
      isShown && copy(typeof told.value === "string" ? told.value : JSON.stringify(told.value), name),
      secret && toggle), told?.failure && problem(told.failure)));
}

export function outputs(page, state) {
  const { revision, operation } = page.watch.stack;
  if (state.revision !== revision) Object.assign(state, { revision, revealed: new Map() });
  return loaded(page.watch.get("outputs", revision), (told) => {
    const rows = [
      ...told.outputs.map((each) => output(page, state.revealed, each)),
      ...told.awaited.map((name) => h("tr", { key: name }, h("td.name", name), h("td.muted", "Known once an operation has completed"))),
    ];
    const parameters = Object.entries(told.parameters).map(([name, value]) => h("tr", h("td.name", name), h("td", valueOf(value))));
    const isBehind = told.outputs.length > 0 && (!operation.ended_at || stateOf(page.watch.stack.status) === "failed");
    // A revealed secret is forgotten when the tab is left.
    return h(".columns", { mounted: () => (state.revealed.clear(), redraw()) },
      told.description && h("p.description", told.description),
      card("Outputs", isBehind && h("span.muted", "As of the last complete operation"),
        rows.length ? table(["Name", "Value"], rows, "pairs") : empty("No outputs")),
      parameters.length > 0 && card("Parameters", null, table(["Name", "Value"], parameters, "pairs")));
  });
}
