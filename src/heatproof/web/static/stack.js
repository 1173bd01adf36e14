// One stack: its heading, why it waits or failed, and its tabs.

import { buttons, confirmation } from "./actions.js";
import { now } from "./api.js";
import { h } from "./dom.js";
import { drift } from "./drift.js";
import { graph } from "./graph.js";
import { history } from "./history.js";
import { labels } from "./list.js";
import { ago, badge, capital, card, duration, empty, mark, meter, problem, STATES, tally, waiting } from "./parts.js";
import { plan } from "./plans.js";
import { events, outputs, resources } from "./tables.js";
import { timeline } from "./timeline.js";
import { Watch } from "./watch.js";
import { why } from "./why.js";

const TABS = { graph, resources, timeline, events, outputs, plan, drift, history };

export class StackPage {
  #states = {};

  constructor(id) {
    this.watch = new Watch(id);
    this.stop = this.watch.stop;
  }

  get name() {
    return this.watch.stack?.name;
  }

  get title() {
    return this.name ?? "Stack";
  }

  /** What a part of the page remembers while the stack is open. */
  state(name) {
    return (this.#states[name] ??= {});
  }

  href(tab, query = {}) {
    return `#/stacks/${this.watch.id}/${tab}?${new URLSearchParams(query)}`.replace(/\?$/, "");
  }

  /** To a resource in the graph. */
  link(path, text = path) {
    return this.watch.resources?.has(path) ? h("a.path", { href: this.href("graph", { resource: path }) }, text) : h("span.path", text);
  }

  heading() {
    const { stack, resources: all } = this.watch;
    const counts = tally(all?.values() ?? []);
    const took = duration((stack.ended_at ?? now()) - stack.started_at);
    const when = stack.interrupted ? ["Started ", ago(stack.started_at)]
      : stack.ended_at ? ["Ended ", ago(stack.ended_at), `, after ${took}`] : `Running for ${took}`;
    return [
      h(".heading", h("h1", stack.name), h("span", { role: "status" }, badge(stack)), labels(stack), buttons(this)),
      h(".summary",
        counts.length > 0 && meter(counts),
        counts.map(([state, n]) => mark(state, `${n.toLocaleString("en")} ${STATES[state]}`)),
        h("span.muted", when)),
    ];
  }

  view() {
    const { stack, error, resources: all } = this.watch;
    if (error?.status === 404) return card("", null, empty("No such stack", "It is not in this project, or its record was purged. ", h("a", { href: "#/" }, "See the stacks")));
    if (error) return problem(error);
    if (!stack || !all) return waiting();
    const tab = Object.hasOwn(TABS, this.tab) ? this.tab : "graph";
    const tabs = Object.keys(TABS).map((each) =>
      h("a", { href: this.href(each), "aria-current": each === tab ? "page" : null }, capital(each)));
    return [
      this.heading(),
      why(this, tab === "graph"),
      h("nav.tabs", { "aria-label": "Views of the stack" }, tabs),
      h(".tab", { key: tab, class: stack.interrupted && "halted" }, TABS[tab](this, this.state(tab))),
      confirmation(this),
    ];
  }
}
