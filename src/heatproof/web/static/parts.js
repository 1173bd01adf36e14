// Words, icons and small parts that every page uses.

import { now } from "./api.js";
import { h } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";
const ICONS = {
  complete: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  progress: "M8 1.75a6.25 6.25 0 1 1-6.25 6.25",
  failed: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4M10 6l-4 4",
  pending: RING,
  deleted: `${RING}M5.5 8h5`,
  interrupted: `${RING}M6.5 5.8v4.4M9.5 5.8v4.4`,
  undone: "M5.5 3 2.5 6l3 3M2.5 6h7a3.75 3.75 0 0 1 0 7.5H6",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  bolt: "M9 1.5 3.5 9H8l-1 5.5L12.5 7H8z",
  lock: "M3.5 7h9v7h-9zM5.5 7V4.5a2.5 2.5 0 0 1 5 0V7",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5 14 14",
  theme: `${RING}M8 1.75v12.5M8 5h5M8 8h6M8 11h5`,
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  copy: "M5.5 5.5h8v8h-8zM3.5 10.5h-1v-8h8v1",
  layers: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
};

export const icon = (name) =>
  h("svg.icon", { class: `icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] }));

/** The worst first. */
export const STATES = {
  failed: "failed",
  progress: "in progress",
  pending: "not started",
  complete: "complete",
  deleted: "deleted",
};

export function stateOf(status) {
  if (status.endsWith("FAILED")) return "failed";
  if (status.endsWith("IN_PROGRESS")) return "progress";
  return { INIT_COMPLETE: "pending", DELETE_COMPLETE: "deleted" }[status] ?? "complete";
}

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const wordsOf = (status) =>
  status === "INIT_COMPLETE" ? "Not started" : capital(status.toLowerCase().replaceAll("_", " "));
export const count = (n, noun, plural = `${noun}s`) => `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;
export const shortType = (type) =>
  type === "OS::Heat::Stack" ? "Nested stack" : type.replace(/^(OS|AWS)::/, "").replace(/^.*\/(?=.)/, "").replaceAll("::", " ");
export const byName = new Intl.Collator("en", { numeric: true }).compare;

export const mark = (state, text) => h("span.mark", { class: state }, icon(state), text);
export const status = (code) => h("span.status", { title: code }, mark(stateOf(code), wordsOf(code)));

export function stackState(stack) {
  if (stack.interrupted) return "interrupted";
  return stack.status === "ROLLBACK_COMPLETE" ? "undone" : stateOf(stack.status);
}

export function badge(stack) {
  const state = stackState(stack);
  const words = wordsOf(stack.status).replace("in progress", stack.interrupted ? "interrupted" : "$&");
  return h("span.badge", { class: state, title: stack.status }, icon(state), words);
}

export function tally(resources) {
  const counts = Object.fromEntries(Object.keys(STATES).map((state) => [state, 0]));
  for (const each of resources) counts[stateOf(each.status)] += 1;
  return Object.entries(counts).filter(([, n]) => n);
}

const BAR_ORDER = ["complete", "deleted", "failed", "progress", "pending"];

export function meter(counts) {
  const sorted = [...counts].sort(([a], [b]) => BAR_ORDER.indexOf(a) - BAR_ORDER.indexOf(b));
  const parts = sorted.map(([state, n]) => h("span", { key: state, class: state, style: { "flex-grow": n } }));
  return h("span.meter", { "aria-hidden": true }, parts);
}

export function duration(seconds) {
  const whole = Math.round(Math.max(0, seconds));
  if (seconds < 9.95) return `${Math.max(0, seconds).toFixed(1).replace(/\.0$/, "")} s`;
  if (whole < 60) return `${whole} s`;
  const [big, small, unit, subunit] =
    whole < 3600 ? [whole / 60, whole % 60, "min", "s"] : [whole / 3600, (whole / 60) % 60, "h", "min"];
  return `${Math.floor(big)} ${unit}${small >= 1 ? ` ${Math.floor(small)} ${subunit}` : ""}`;
}

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});
const time = (at, text) => h("time", { datetime: new Date(at * 1000).toISOString(), title: DATE.format(at * 1000) }, text);
export const clock = (at) => time(at, CLOCK.format(at * 1000));

export function ago(at) {
  const seconds = now() - at;
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([s]) => seconds >= s) ?? [];
  return time(at, unit ? `${count(Math.floor(seconds / size), unit)} ago` : "just now");
}

export const withoutRequestId = (text) => text.replace(/ \[req-[\w-]+\]$/, "");

/** Messages put commands in backticks. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export function valueOf(value) {
  if (value === null || value === undefined) return h("span.muted", "not set");
  const flat = JSON.stringify(value);
  const text = typeof value === "string" ? value || flat : JSON.stringify(value, null, flat.length > 50 ? 2 : 0);
  return h("code.value", text);
}

export const change = (old, fresh) =>
  h("span.change", h("del", valueOf(old)), h("span.muted", { "aria-label": "becomes" }, "→"), h("ins", valueOf(fresh)));

export const empty = (title, ...text) => h(".empty", h("h2", title), text.length > 0 && h("p", text));
export const note = (kind, ...content) => h(".note", { class: kind }, icon(kind === "failed" ? kind : "warning"), h("div", content));
export const problem = (error) => h(".note.failed", { role: "alert" }, icon("failed"), h("div", prose(error.message)));
export const waiting = (text = "Loading…") => h(".loading", { role: "status" }, mark("progress", text));

/** Draws a `Remote`'s entry once it has come. */
export function loaded(entry, view, text) {
  if (entry.error) {
    const canRetry = ![400, 403, 404].includes(entry.error.status);
    return h(".failure", problem(entry.error), canRetry && h("button", { type: "button", onclick: entry.retry }, "Try again"));
  }
  return entry.value ? view(entry.value) : waiting(text);
}

export function table(titles, rows, name = "") {
  const head = h("thead", h("tr", titles.map((title) => h("th", { scope: "col" }, title))));
  return h("table.table", { class: name }, head, h("tbody", rows));
}

export const card = (title, extra, ...body) => h("section.card", title && h("header", h("h2", title), extra), body);

export const search = (state, label) =>
  h("label.search", icon("search"), h("input", {
    type: "search", placeholder: label, "aria-label": label, value: state.filter ?? "",
    oninput: (event) => Object.assign(state, { filter: event.target.value, most: null }),
  }));

export const matches = (state, ...texts) => {
  const whole = texts.join(" ").toLowerCase();
  return (state.filter ?? "").toLowerCase().split(/\s+/).every((word) => whole.includes(word));
};

/** Buttons of which one is pressed. Each option is [value, label]. */
export const choice = (label, options, chosen, choose) =>
  h(".choice", { role: "group", "aria-label": label }, options.map(([value, text]) =>
    h("button", { key: value, type: "button", "aria-pressed": value === chosen, onclick: () => choose(value) }, text)));

/** The first so many, and a button for more. */
export function paged(state, items, size = 100) {
  const most = state.most ?? size;
  const more = items.length > most && h(".more",
    h("span.muted", `Showing ${most} of ${items.length.toLocaleString("en")}`),
    h("button", { type: "button", onclick: () => (state.most = most + 2 * size) }, "Show more"));
  return [items.slice(0, most), more];
}

export function copy(text, what) {
  const onclick = async ({ currentTarget: button }) => {
    await navigator.clipboard.writeText(text);
    button.dataset.copied = "";
    setTimeout(() => delete button.dataset.copied, 1200);
  };
  return navigator.clipboard && h("button.quiet.copy", { onclick, "aria-label": `Copy ${what}`, title: "Copy" }, icon("copy"));
}

export const facts = (pairs) =>
  h("dl.facts", pairs.filter((pair) => pair?.[1]).map(([name, value]) => [h("dt", name), h("dd", value)]));
