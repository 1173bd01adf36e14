// The panel beside the graph, about one resource.

import { h } from "./dom.js";
import { clock, copy, facts, icon, loaded, note, stateOf, status, valueOf } from "./parts.js";
import { nameOf, parentOf } from "./watch.js";

const MOST_LINKS = 12;

function links(page, paths) {
  const more = paths.length - MOST_LINKS;
  return paths.length > 0 && h(".links", paths.slice(0, MOST_LINKS).map((path) => page.link(path, nameOf(path))), more > 0 && h("span.muted", `and ${more} more`));
}

function properties({ properties: given, names }) {
  const shown = (value) => [valueOf(value), Object.hasOwn(names, value) && names[value] !== value && h(".muted", names[value])];
  const pairs = Object.entries(given).map(([name, value]) => [name, shown(value)]);
  return pairs.length ? h(".stacked", facts(pairs)) : h("p.muted", "None are set.");
}

export function inspector(page, resource) {
  const { watch } = page, { path } = resource;
  const siblings = watch.resources.get(parentOf(path))?.children ?? watch.roots;
  const users = siblings.filter((each) => each.after.includes(path)).map((each) => each.path);
  const events = watch.events.filter((each) => each.resource === path).slice(-6).reverse();
  const isProtected = watch.stack.protected.some((outer) => outer === "/" || `${path}/`.startsWith(`${outer}/`));
  const close = () => {
    document.querySelector(".node.chosen > .face")?.focus({ preventScroll: true });
    location.replace(page.href("graph"));
  };
  const hasFailed = stateOf(resource.status) === "failed";
  return h("aside.inspector", { "aria-label": `Resource ${path}`, onkeydown: (event) => event.key === "Escape" && close() },
    h("header", h("h2", path), h("button.quiet", { onclick: close, "aria-label": "Close the panel" }, icon("close"))),
    hasFailed && resource.reason && note("failed", resource.reason),
    facts([
      ["Status", [status(resource.status), isProtected && h("span.tag", icon("lock"), "Protected")]],
      ["Reason", !hasFailed && resource.reason],
      ["Type", resource.type],
      ["ID", resource.id && h(".copyable", h("code", resource.id), copy(resource.id, "the id"))],
      ["Needs", links(page, resource.after)],
      ["Used by", links(page, users)],
    ]),
    resource.key && resource.status !== "DELETE_COMPLETE" && [
      h("h3", "Properties"),
      loaded(watch.get(`resources/${encodeURIComponent(resource.key)}`, resource.status_at), properties),
    ],
    events.length > 0 && [
      h("h3", "Latest events"),
      h("ul.brief", events.map((each) => h("li", status(each.status), h("span.muted", clock(each.at))))),
    ]);
}
