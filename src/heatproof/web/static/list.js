// The list of stacks.

import { app, now, poll, request } from "./api.js";
import { h } from "./dom.js";
import {
  ago, badge, card, choice, duration, empty, icon, matches, paged, problem, search, stackState, table, waiting, withoutRequestId,
} from "./parts.js";

const KINDS = {
  all: ["All", () => true],
  progress: ["In progress", (state) => state === "progress"],
  attention: ["Need attention", (state) => ["failed", "interrupted", "undone"].includes(state)],
  complete: ["Complete", (state) => state === "complete"],
};
const shown = { kind: "all" }; // It outlasts a visit to a stack.

export const labels = (stack) => [
  stack.protected.length > 0 && h("span.tag", icon("lock"), stack.protected.includes("/") ? "Protected" : "Partly protected"),
  stack.tags.map((tag) => h("span.tag", tag)),
];

export class StackList {
  title = "Stacks";

  constructor() {
    this.stop = poll(async () => {
      try {
        Object.assign(this, await request("GET", `stacks?seen=${this.stamp ?? ""}`));
      } catch (error) {
        if (error.status !== 403) throw error;
        this.error = error;
      }
      return this.stacks?.some((each) => each.running) ? 1500 : 4000;
    }).stop;
  }

  row(stack, withProject) {
    const took = stack.interrupted ? "" : duration((stack.ended_at ?? now()) - stack.started_at);
    return h("tr", { key: stack.id },
      h("td.name",
        h("a.stretched", { href: `#/stacks/${stack.id}` }, stack.name),
        labels(stack),
        stack.reason && h(".reason", { title: stack.reason }, withoutRequestId(stack.reason))),
      h("td", badge(stack)),
      withProject && h("td.muted", stack.project),
      h("td.muted", ago(stack.ended_at ?? stack.started_at)),
      h("td.muted.wide", took));
  }

  view() {
    return [h(".heading", h("h1", "Stacks")), this.error ? problem(this.error) : this.stacks ? this.list() : waiting()];
  }

  list() {
    const all = this.stacks;
    if (!all.length) {
      const command = app.session.mode === "local" ? "heatproof up NAME -t TEMPLATE" : "openstack stack create -t TEMPLATE NAME";
      return card("", null, empty("No stacks yet", "Run ", h("code", command), ", and watch it being built here."));
    }
    const of = (kind) => all.filter((each) => KINDS[kind][1](stackState(each)));
    const kinds = Object.entries(KINDS).map(([kind, [label]]) => [kind, [label, h("span.count", of(kind).length)]]);
    const found = of(shown.kind).filter((each) => matches(shown, each.name, each.id, each.status, each.project, ...each.tags));
    const [page, more] = paged(shown, found);
    const withProject = all.some((each) => each.project !== all[0].project);
    const titles = ["Name", "Status", withProject && "Project", "Last change", "Took"].filter(Boolean);
    return [
      h(".toolbar", search(shown, "Filter stacks"), choice("Show", kinds, shown.kind, (kind) => (shown.kind = kind))),
      card("", null, found.length ? table(titles, page.map((each) => this.row(each, withProject)), "stacks") : empty("No stack matches"), more),
    ];
  }
}
