// One operation as bars in time, with its critical path and any crash.

import { now } from "./api.js";
import { h } from "./dom.js";
import { groupBy } from "./folding.js";
import { capital, card, choice, clock, count, duration, empty, icon, loaded, matches, paged, search, stateOf, wordsOf } from "./parts.js";
import { criticalPath, laneOf, spansOf } from "./spans.js";
import { parentOf } from "./watch.js";

const MOST_AT_FIRST = 80; // With more bars, it begins with the critical path alone.
const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const STOPS = { died: "The engine crashed", froze: "The engine stopped answering", stopped: "The engine was stopped" };

/** The operation that the URL names, or else the last, and a control that chooses another. */
export function chosenOperation(page, tab) {
  const { operation, revision } = page.watch.stack;
  const revisions = page.watch.get("history", revision).value ?? [];
  const all = [operation, ...revisions.filter((each) => each.number !== operation.number).reverse()];
  const chosen = all.find((each) => String(each.number) === page.query.get("revision")) ?? operation;
  const options = all.map((each) =>
    h("option", { key: each.number, value: String(each.number) }, `${each.number} · ${capital(each.action.toLowerCase())}${each.scope?.length ? ` of ${each.scope.join(", ")}` : ""}`));
  const onchange = (event) => location.replace(page.href(tab, { revision: event.target.value }));
  return [chosen, h("select", { "aria-label": "Operation", value: String(chosen.number), onchange }, options), revisions];
}

/** Time with no engine is squeezed, or a night's wait would leave the work too small to see. */
function scaleOf(start, end, gaps) {
  const idle = (until) => gaps.reduce((sum, gap) => sum + Math.max(0, Math.min(until, gap.to) - gap.from), 0);
  const worked = Math.max(0.01, end - start - idle(end));
  const kept = Math.min(1, worked / 4 / (idle(end) || 1));
  const place = (at) => at - start - idle(at) * (1 - kept);
  return { worked, isSqueezed: kept < 1, at: (at) => Math.min(100, Math.max(0, (100 * place(at)) / (place(end) || 1))) };
}

function ticks(start, end, gaps, scale) {
  const step = TICKS_S.find((each) => scale.worked / each <= (innerWidth < 720 ? 2 : 7)) ?? scale.worked / 4;
  const found = [];
  for (let n = 0; start + n * step < end; n++) {
    const at = start + n * step, gap = scale.isSqueezed && gaps.find((each) => at > each.from && at < each.to);
    if (gap) n = Math.max(n, Math.floor((gap.to - start) / step));
    else if (scale.at(at) < 95) found.push(h("span.tick", { style: { left: `${scale.at(at)}%` } }, h("span", n ? duration(n * step) : "0")));
  }
  return found;
}

/** What is inside a nested stack follows it. */
function nested(lanes) {
  const outers = new Map(lanes.map((each) => [laneOf(each), each]));
  const outerOf = (lane) => outers.get(laneOf(lane, parentOf(lane.path)));
  const inner = new Map(groupBy(lanes, outerOf).map((its) => [outerOf(its[0]), its]));
  const below = (outer, depth) => (inner.get(outer) ?? []).flatMap((lane) =>
    [{ ...lane, depth, isOuter: inner.has(lane), label: lane.path.slice(outer ? outer.path.length + 1 : 0) }, ...below(lane, depth + 1)]);
  return below(undefined, 0);
}

function chart(page, state, operation, events, picker) {
  const { stack, resources } = page.watch;
  const isLeft = stack.interrupted && !operation.ended_at;
  const start = operation.started_at, end = Math.max(start + 0.01, operation.ended_at ?? now());
  const gaps = operation.takeovers.map((each) => ({ from: Math.max(start, each.stopped_at), to: each.resumed_at, how: each.how }));
  if (isLeft) gaps.push({ from: Math.max(events.at(-1)?.at ?? start, gaps.at(-1)?.to ?? start), to: end });
  const spans = spansOf(events, operation, resources, end), critical = criticalPath(spans, resources);
  const scale = scaleOf(start, end, gaps);
  const stretch = (from, to) => ({ left: `${scale.at(from)}%`, width: `${scale.at(to) - scale.at(from)}%` });
  const lanes = groupBy(spans, (each) => laneOf(each)).map((its) => ({ ...its.at(-1), spans: its, isCritical: its.some((each) => critical.has(each)) }));
  const kind = state.kind ?? (lanes.length > MOST_AT_FIRST ? "critical" : "all");
  const [shown, more] = paged(state, nested(lanes.filter((each) => (kind === "all" || each.isCritical) && matches(state, each.path))));
  const rows = shown.map((lane) => {
    const its = stateOf(lane.status), classes = [its, lane.isCritical && "critical", lane.isOuter && "outer"];
    return h("li.lane", { key: laneOf(lane), class: classes.filter(Boolean).join(" "), title: `${lane.path}: ${wordsOf(lane.status)}` },
      h("span.who", { style: { "--depth": lane.depth } }, icon(its), page.link(lane.path, lane.label),
        lane.isDelete && operation.action !== "DELETE" && h("span.muted", "delete"),
        h("span.unseen", `${wordsOf(lane.status)}${lane.isCritical ? ", on the critical path" : ""}`)),
      h("span.track", lane.spans.map((span) => h("span.bar", { class: critical.has(span) && "hot", style: stretch(span.start, span.end) }))),
      h("span.took", lane.isCritical && icon("bolt"), duration(lane.spans.reduce((sum, span) => sum + span.end - span.start, 0))));
  });
  const options = [["all", "All", lanes], ["critical", "Critical path", lanes.filter((each) => each.isCritical)]]
    .map(([value, label, its]) => [value, [label, h("span.count", its.length)]]);
  const told = gaps.map((gap) => h("li", icon("warning"), h("span", gap.how
    ? [h("strong", STOPS[gap.how]), " at ", clock(gap.from), `, and the work was resumed ${duration(gap.to - gap.from)} later.`]
    : [h("strong", "Interrupted"), " at about ", clock(gap.from), ". No engine is working on it."])));
  const isTrimmed = !events.some((each) => !each.resource && each.status.endsWith("IN_PROGRESS")) && !operation.scope?.length;
  return [
    h(".toolbar", picker, search(state, "Filter resources"), choice("Show", options, kind, (each) => (state.kind = each))),
    card(`${capital(operation.action.toLowerCase())} of ${count(new Set(spans.map((each) => each.path)).size, "resource")}, ${duration(end - start)}`,
      h(".legend", h("span.mark.critical", icon("bolt"), "Critical path"), gaps.length > 0 && h("span.mark", h("span.gap"), scale.isSqueezed ? "No engine (not to scale)" : "No engine")),
      told.length > 0 && h("ul.takeovers", told),
      rows.length ? h(".timeline",
        h(".axis", { "aria-hidden": true }, ticks(start, end, gaps, scale), gaps.map((gap) => h("span.gap", { style: stretch(gap.from, gap.to) }))),
        h("ol", rows))
        : empty(spans.length ? "No resource matches" : isTrimmed ? "Its events are no longer kept" : "No resource was changed"),
      more,
      isTrimmed && rows.length > 0 && h("p.more.muted", "Its oldest events are no longer kept, so some bars may be missing.")),
  ];
}

export function timeline(page, state) {
  const [operation, picker] = chosenOperation(page, "timeline");
  return loaded(page.watch.eventsOf(operation.number), (events) => chart(page, state, operation, events, picker));
}
