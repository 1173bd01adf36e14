// What an operation did to each resource and when, and which of that decided how long it took.

import { groupBy } from "./folding.js";
import { stateOf } from "./parts.js";
import { parentOf } from "./watch.js";

const SLACK_S = 0.25; // Events that share a commit may carry their times in any order.

/** A resource that is replaced has a second lane, for the old object's delete. */
export const laneOf = (span, path = span.path) => `${!!span.isDelete} ${path}`;

/** One for each stretch of work. A resize, for one, is taken up again after the commit. */
export function spansOf(events, operation, resources, until) {
  const spans = [], last = new Map();
  for (const { resource: path, status, reason, at } of events) {
    if (!path || /^(INIT|SIGNAL)/.test(status)) continue;
    const isDelete = status.startsWith("DELETE"), state = stateOf(status);
    let span = last.get(laneOf({ path, isDelete }));
    if (!span || (span.end && state === "progress")) {
      // Its first event may have been trimmed. Otherwise this is a mere note on one at rest.
      const row = resources.get(path), isTrimmed = !isDelete && state !== "progress" && row?.born_in === operation.number;
      if (state === "complete" && !isTrimmed) continue;
      span = { path, isDelete, isAgain: !!span, start: isTrimmed ? row.created_at : at, why: state === "progress" ? reason : "" };
      last.set(laneOf(span), span);
      spans.push(span);
    }
    if (!span.end || status !== span.status) Object.assign(span, { status, reason, end: state === "progress" ? null : at });
  }
  for (const row of resources.values()) {
    const isTrimmed = row.born_in === operation.number && !last.has(laneOf(row)) && row.status_at <= until;
    if (isTrimmed && row.status === "CREATE_COMPLETE") spans.push({ path: row.path, status: row.status, start: row.created_at, end: row.status_at });
  }
  for (const span of spans) span.end = Math.max(span.start, span.end ?? until);
  return spans.sort((a, b) => a.start - b.start || a.path.length - b.path.length);
}

const latest = (spans) => spans.reduce((best, each) => (!best || each.end > best.end ? each : best), null);

/**
 * From the span that ended last, back through whichever thing that it waited for ended last.
 * Edges tell what that can be. Where there are none, as in a delete or a batch, the times do.
 */
export function criticalPath(spans, resources) {
  const path = new Set();
  const lanes = new Map(groupBy(spans, (each) => laneOf(each)).map((its) => [laneOf(its[0]), its]));
  const outerOf = (span) => lanes.get(laneOf(span, parentOf(span.path)))?.findLast((each) => each.start <= span.start + SLACK_S);
  const levels = new Map(groupBy(spans, outerOf).map((its) => [outerOf(its[0]), its]));
  const trifle = spans.length && (latest(spans).end - spans[0].start) / 50;

  function awaited(span) {
    const found = [], seen = new Set(span.isDelete || span.isAgain ? [] : resources.get(span.path)?.after);
    for (const each of seen) {
      const its = lanes.get(laneOf(span, each));
      if (its) found.push(...its);
      else resources.get(each)?.after.forEach((further) => seen.add(further));
    }
    return found;
  }

  function walk(level = []) {
    for (let span = latest(level); span; ) {
      path.add(span);
      walk(levels.get(span));
      const { start } = span, ended = (slack) => (each) => !path.has(each) && each.end <= start + slack;
      span = latest(awaited(span).filter(ended(SLACK_S))) ?? latest(level.filter(ended(0)).filter((each) => each.end - each.start > trifle));
    }
  }

  walk(levels.get(undefined));
  return path;
}
