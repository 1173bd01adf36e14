// How the cloud differs from the stack.

import { app } from "./api.js";
import { h, redraw } from "./dom.js";
import { ago, capital, card, count, empty, loaded, mark, note, paged, problem, table, valueOf, waiting } from "./parts.js";

const KINDS = { changed: "warning", attached: "warning", detached: "warning", deleted: "failed", failed: "failed" };

function rows(page, resource) {
  return resource.differences.map((each, index) => {
    const hasValues = each.property && ["changed", "detached"].includes(each.kind);
    const remarks = [each.note, !each.repairable && "A repair cannot change this back.", each.loses && `On repair, ${each.loses}.`];
    return h("tr", { key: `${resource.name} ${index}` },
      h("td.name", page.link(resource.name), h(".muted.plain", resource.type)),
      h("td", mark(KINDS[each.kind], capital(each.kind)), each.property && h("div", h("code", each.property)),
        remarks.filter(Boolean).map((text) => h(".muted", capital(text)))),
      h("td", hasValues && h(".change", h("span.narrow.muted", "Expected"), valueOf(each.expected))),
      h("td", hasValues && h(".change", h("span.narrow.muted", "Found"), h("mark", valueOf(each.found)))));
  });
}

function report(page, state, found) {
  const { stack } = page.watch;
  const [shown, more] = paged(state, found.resources);
  const compared = count(found.checked, "resource");
  const repair = app.session.mode === "local" ? `heatproof drift ${stack.name} --repair` : `openstack stack update --existing --converge ${stack.name}`;
  const remarks = [
    found.operation !== stack.operation.number && note("plain", "The stack has changed since this check."),
    found.not_repaired && note("warning", `The service did not repair it: ${found.not_repaired}`),
    found.unchecked.length > 0 && note("plain", h("details", h("summary", `${count(found.unchecked.length, "resource")} could not be compared`),
      h("ul", found.unchecked.map((each) => h("li", page.link(each.resource), `: ${each.text}`))))),
  ].filter(Boolean);
  return [
    remarks.length > 0 && h(".padded.plan", remarks),
    shown.length
      ? [table(["Resource", "Difference", "Expected", "Found"], shown.flatMap((each) => rows(page, each))), more,
        h("p.more", h("span", `${found.resources.length} of ${compared} drifted. To put that right, run `, h("code", repair), "."))]
      : empty(mark("complete", "No drift"), `The cloud matches the stack in the ${compared} that could be compared.`),
  ];
}

export function drift(page, state) {
  const { watch } = page;
  if (watch.stack.status === "DELETE_COMPLETE") return card("", null, empty("This stack has been deleted"));
  const check = () => {
    if (state.isBusy) return;
    Object.assign(state, { isBusy: true, error: null });
    watch.request("POST", "drift", {})
      .then((reply) => ({ found: reply.drift }), (error) => ({ error }))
      .then((result) => (Object.assign(state, result, { isBusy: false }), redraw()));
  };
  return loaded(watch.get("drift", watch.stack.running || watch.stack.event), (last) => {
    const [found] = [state.found, last.drift].filter(Boolean).sort((a, b) => b.checked_at - a.checked_at);
    const button = h("button.primary", { onclick: check, disabled: watch.stack.running, "aria-disabled": !!state.isBusy }, found ? "Check again" : "Check now");
    const unchecked = watch.stack.running ? "A check is possible once the operation has ended." : "A check compares every object and link with the cloud. It changes nothing.";
    return card("Drift", h(".legend", found && h("span.muted", "Checked ", ago(found.checked_at)), button),
      state.error && h(".padded", problem(state.error)),
      state.isBusy ? waiting("Reading the cloud…") : found ? report(page, state, found) : empty("Not checked yet", unchecked));
  });
}
