// The dependency graph. Its boxes are buttons, so it works by keyboard and with a screen reader.

import { h, redraw } from "./dom.js";
import { stateOfUnit, trailTo, unitsOf } from "./folding.js";
import { inspector } from "./inspector.js";
import { layOut } from "./layout.js";
import { card, empty, icon, mark, meter, problem, stateOf, STATES, tally, wordsOf } from "./parts.js";

const MARGIN = 28, SMALLEST_FIT = 0.78;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const px = (box) => ({ left: `${box.x}px`, top: `${box.y}px`, width: `${box.w}px`, height: `${box.h}px` });

function show(state, id) {
  requestAnimationFrame(() => {
    const box = [...(state.viewport?.querySelectorAll(".node") ?? [])].find((each) => each.dataset.id === id);
    if (!box) return;
    const [seen, it] = [state.viewport, box].map((each) => each.getBoundingClientRect());
    const off = (near, far) => (it[near] < seen[near] || it[far] > seen[far]
      ? Math.min(it[near] - seen[near] - MARGIN, (it[near] + it[far] - seen[near] - seen[far]) / 2) : 0);
    state.viewport.scrollBy(off("left", "right"), off("top", "bottom"));
  });
}

function reveal(state, resource) {
  trailTo(state.units, resource).slice(0, -1).forEach((unit) => state.open.add(unit.id));
  state.layout = null;
  show(state, resource.path);
}

function toggle(state, unit) {
  if (!state.open.delete(unit.id)) state.open.add(unit.id);
  Object.assign(state, { layout: null, isByHand: true });
  show(state, unit.id);
}

function node(page, state, box) {
  const { unit, inner } = box;
  const kind = stateOfUnit(unit), counts = tally(unit.all);
  const summary = counts.map(([each, n]) => `${n} ${STATES[each]}`).join(", ");
  const label = [unit.label, unit.detail, unit.resource && wordsOf(unit.resource.status), summary].filter(Boolean).join(", ");
  const isChosen = unit.resource?.path === state.chosen;
  const select = () => location.replace(page.href("graph", isChosen ? {} : { resource: unit.resource.path }));
  const classes = [kind, unit.inner && (inner ? "open" : "folded"), isChosen && "chosen"].filter(Boolean).join(" ");
  return h(".node", { key: unit.id, class: classes, style: px(box), "data-id": unit.id },
    h("button.face", {
      title: label, "aria-label": label,
      ...(unit.resource ? { onclick: select, "aria-pressed": isChosen } : { onclick: () => toggle(state, unit), "aria-expanded": !!inner }),
    },
      icon(kind),
      h("span.label", unit.label),
      h("span.detail", unit.detail),
      unit.inner && !inner && h("span.inside", meter(counts), counts.slice(0, 3).map(([each, n]) => mark(each, n)))),
    unit.inner && h("button.toggle", {
      onclick: () => toggle(state, unit), "aria-expanded": !!inner, "aria-label": `${inner ? "Fold" : "Open"} ${unit.label}`,
      tabindex: unit.resource ? null : -1,
    }, icon(inner ? "minus" : "plus")),
    inner && level(page, state, inner));
}

function level(page, state, layout) {
  const edges = layout.edges.map(({ from, to, d }) => {
    const isChosen = [from, to].some((unit) => unit.resource?.path === state.chosen);
    return h("path", { d, class: `${stateOfUnit(to)}${isChosen ? " chosen" : ""}` });
  });
  return h(".level", { style: px({ x: 0, y: 0, ...layout }) },
    h("svg.edges", { width: layout.w, height: layout.h, "aria-hidden": true }, edges),
    layout.boxes.map((box) => node(page, state, box)));
}

/** To the nearest box in the arrow's direction. */
function move(event) {
  const arrow = ARROWS[event.key], from = event.target.closest(".node")?.firstChild;
  if (!arrow || !from) return;
  event.preventDefault();
  const centre = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  };
  const [x, y] = centre(from);
  const cost = (element) => {
    const [dx, dy] = centre(element).map((at, axis) => at - [x, y][axis]);
    const ahead = dx * arrow[0] + dy * arrow[1];
    return ahead > 8 ? ahead + 3 * Math.abs(dx * arrow[1] + dy * arrow[0]) : Infinity;
  };
  const [next] = [...event.currentTarget.querySelectorAll(".face")].filter((each) => cost(each) < Infinity).sort((a, b) => cost(a) - cost(b));
  next?.focus();
}

function attach(state, viewport) {
  Object.assign(state, { viewport, chosen: null, culprit: null }); // So that they are scrolled to again.
  new ResizeObserver(() => {
    if (!viewport.isConnected) return;
    state.room = { w: viewport.offsetWidth - 2 * MARGIN, h: viewport.offsetHeight - 2 * MARGIN };
    redraw();
  }).observe(viewport);
  viewport.addEventListener("keydown", move);
  viewport.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "mouse" && !event.target.closest("button") && event.target !== viewport) viewport.setPointerCapture(event.pointerId);
  });
  viewport.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && viewport.hasPointerCapture(event.pointerId)) viewport.scrollBy(-event.movementX, -event.movementY);
  });
}

const fitOf = (layout, room) => Math.min(1.1, room.w / layout.w, room.h / layout.h);

function prepare(page, state) {
  const { watch } = page;
  state.open ??= new Set();
  const isWide = innerWidth > 720;
  if (state.shape !== watch.shape || state.isWide !== isWide) {
    Object.assign(state, { shape: watch.shape, isWide, units: unitsOf(watch.roots), layout: null, sideways: null });
  }
  // It opens by itself on the way to the first failure, and to a resource that a link names.
  const failed = [...watch.resources.values()].filter((each) => stateOf(each.status) === "failed" && !each.children.length);
  const culprit = failed.find((each) => watch.stack.reason.startsWith(`${each.path}: `)) ?? failed[0];
  if (culprit && state.culprit !== culprit.path) reveal(state, culprit);
  const chosen = watch.resources.get(page.query.get("resource"));
  if (chosen && state.chosen !== chosen.path) reveal(state, chosen);
  Object.assign(state, { culprit: culprit?.path, chosen: chosen?.path ?? null });
  // Which way it runs is settled while all is folded, so that opening a box does not turn it.
  if (state.sideways === null) {
    const fit = (open, sideways) => Math.min(1, fitOf(layOut(state.units, open, sideways), state.room));
    state.sideways = isWide && fit(new Set(), true) >= 0.9 * fit(new Set(), false);
    // Until the user opens or folds one, boxes are open where there is room to spare.
    const least = Math.max(SMALLEST_FIT, 0.94 * fit(new Set(), state.sideways));
    for (const unit of state.isByHand ? [] : state.units.filter((each) => each.resource && each.inner)) {
      if (fit(new Set([...state.open, unit.id]), state.sideways) >= least) state.open.add(unit.id);
    }
  }
  state.layout ??= layOut(state.units, state.open, state.sideways);
}

function drawing(page, state) {
  prepare(page, state);
  const { layout, room } = state;
  state.scale = state.zoom ?? Math.max(SMALLEST_FIT, fitOf(layout, room));
  const size = { width: `${layout.w * state.scale}px`, height: `${layout.h * state.scale}px` };
  return h(".sheet", h(".scaled", { style: size }, h(".canvas", { style: { transform: `scale(${state.scale})` } }, level(page, state, layout))));
}

export function graph(page, state) {
  const { watch } = page;
  if (watch.refusal) return problem(watch.refusal);
  if (!watch.roots.length) return card("", null, empty(watch.stack.status === "DELETE_COMPLETE" ? "This stack has been deleted" : "No resources", "The timeline, the events and the history tell what happened."));
  const tool = (name, label, onclick) => h("button", { "aria-label": label, title: label, onclick }, icon(name));
  const zoom = (factor) => () => (state.zoom = Math.min(2, Math.max(0.1, state.scale * factor)));
  const foldAll = () => Object.assign(state, { open: new Set(), layout: null, zoom: null, isByHand: true });
  const sheet = state.room && drawing(page, state);
  const chosen = watch.resources.get(state.chosen);
  return h(".graph.card",
    h(".stage",
      h(".viewport", { role: "group", "aria-label": "Dependency graph. Arrow keys move between boxes.", mounted: (element) => attach(state, element) }, sheet),
      h(".tools",
        state.open?.size > 0 && h("button.all", { onclick: foldAll }, "Fold all"),
        tool("minus", "Zoom out", zoom(0.8)),
        tool("plus", "Zoom in", zoom(1.25)),
        tool("fit", "Fit to the window", () => (state.zoom = fitOf(state.layout, state.room))))),
    chosen && inspector(page, chosen));
}
