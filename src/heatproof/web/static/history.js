// Revisions, and the difference between any two.

import { ask } from "./actions.js";
import { h } from "./dom.js";
import { ago, capital, card, change, count, duration, empty, loaded, mark, paged, table } from "./parts.js";

const OUTCOMES = { "in progress": "progress", complete: "complete", failed: "failed", cancelled: "undone", superseded: "deleted" };
const LINES = { "+": "added", "-": "removed", "@": "hunk" };

function values(title, changes) {
  const isHidden = (each) => JSON.stringify(each.old) === JSON.stringify(each.new);
  return changes.length > 0 && [h("h3", title), changes.map((each) =>
    h(".property", h("code", each.name), isHidden(each) ? h("span.muted", "changed, and hidden") : change(each.old, each.new)))];
}

function file(page, { name, change: how, diff }) {
  const [lines, more] = paged(page.state(`file ${name}`), diff, 300);
  return [
    h("h3", name, h("span.tag", how)),
    diff.length ? h("pre.diff", { tabindex: 0 }, lines.map((line) => h("span", { class: LINES[line[0]] }, `${line}\n`))) : h("p.muted", "Nothing that changed in it can be shown."),
    more,
  ];
}

export const difference = (page, old, fresh) =>
  loaded(page.watch.get(`difference?old=${old}&new=${fresh}`), ({ parameters, resources, tags, files }) =>
    parameters.length || resources.length || tags || files.length
      ? h(".padded.difference", values("Parameters", parameters), values("Resources", resources), values("Stack", tags ? [tags] : []), files.map((each) => file(page, each)))
      : empty("No difference", "They have the same templates, parameters and tags."));

function row(page, revision, isComparable) {
  const { stack } = page.watch, { number } = revision;
  const isLeft = stack.interrupted && revision.outcome === "in progress";
  const canReturn = stack.actions.includes("rollback") && revision.goal && !(revision.current && number === stack.operation.number);
  return h("tr", { key: number },
    h("td.name",
      `${number} · ${capital(revision.action.toLowerCase())}`,
      revision.current && h("span.tag.accent", "Current"),
      !!revision.returns_to && h("span.tag", `Back to ${revision.returns_to}`),
      revision.takeovers.length > 0 && h("span.tag", `Resumed ${revision.takeovers.length === 1 ? "once" : count(revision.takeovers.length, "time")}`),
      revision.reason && h(".reason", { title: revision.reason }, revision.reason)),
    h("td.nowrap", isLeft ? mark("interrupted", "Interrupted") : mark(OUTCOMES[revision.outcome], capital(revision.outcome))),
    h("td.muted", revision.by),
    h("td.muted.nowrap", ago(revision.started_at)),
    h("td.muted.nowrap.wide", !!revision.ended_at && duration(revision.ended_at - revision.started_at)),
    h("td", h(".row-actions",
      h("a", { href: page.href("timeline", { revision: number }), "aria-label": `Timeline of revision ${number}` }, "Timeline"),
      h("a", { href: page.href("plan", { revision: number }), "aria-label": `Changes of revision ${number}` }, "Changes"),
      isComparable && canReturn && h("button", { onclick: () => ask(page, "rollback", number), "aria-label": `Roll back to revision ${number}` }, "Roll back…"))));
}

export function history(page, state) {
  const { stack } = page.watch;
  return loaded(page.watch.get("history", stack.revision), (revisions) => {
    const numbers = stack.status === "DELETE_COMPLETE" ? [] : revisions.filter((each) => each.goal).map((each) => each.number);
    const [shown, more] = paged(state, revisions.toReversed(), 15);
    const pair = { old: state.old ?? numbers.at(-2), new: state.new ?? numbers.at(-1) };
    const picker = (end, label) => h("label.legend", { key: end }, label,
      h("select", { value: String(pair[end]), onchange: (event) => (state[end] = Number(event.target.value)) },
        numbers.map((each) => h("option", { value: String(each) }, `Revision ${each}`))));
    return h(".columns",
      card("", null, table(["Revision", "Outcome", "By", "When", "Took", h("span.unseen", "Actions")], shown.map((each) => row(page, each, numbers.includes(each.number)))), more),
      numbers.length > 1 && card("Difference", h(".legend", picker("old", "From"), picker("new", "To")), difference(page, pair.old, pair.new)));
  });
}
