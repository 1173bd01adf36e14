// Why a stack waits, or failed.

import { now } from "./api.js";
import { h } from "./dom.js";
import { duration, icon, prose, stackState, withoutRequestId } from "./parts.js";

function finding(page, each, isWait) {
  const places = [...each.through, ...(each.file ? [each] : [])].map(({ file, line }) => `${file}:${line}`);
  const since = isWait && each.since && h("span.muted", ` · ${duration(now() - each.since)}`);
  return h("li", { key: each.resource + each.reason },
    h("p", each.resource && [page.link(each.resource), isWait ? " waits for " : ": "], each.request_id ? withoutRequestId(each.reason) : each.reason, since),
    !isWait && (places.length > 0 || each.request_id) && h("p.where",
      places.length > 0 && h("span", "Template ", h("code", [...new Set(places)].join(" › "))),
      each.request_id && h("span", "Request ", h("code", each.request_id))),
    each.advice.map((text) => h("p.advice", prose(text))));
}

/** Away from the graph it is one line, with a link to the rest. */
export function why(page, isWhole) {
  const { stack, resources } = page.watch;
  const state = stackState(stack);
  if (state === "deleted" || (state === "complete" && !stack.running)) return null;
  // An answer costs the server a reading of every row.
  const beat = stack.running && !stack.interrupted && Math.floor(now() / Math.max(3, resources.size / 80));
  const told = page.watch.get("why", `${stack.revision} ${stack.interrupted} ${beat}`).value;
  const isCurrent = told?.status === stack.status;
  const { summary, failures, waits, advice } = isCurrent ? told : { summary: stack.reason, failures: [], waits: [], advice: [] };
  const goesOn = (each) => !stack.interrupted && (!each.since || resources.get(each.resource)?.status.endsWith("IN_PROGRESS"));
  const findings = [...failures.map((each) => finding(page, each, false)), ...waits.filter(goesOn).map((each) => finding(page, each, true))];
  const isCalm = stack.running && !stack.interrupted && !failures.length;
  const rest = findings.length > 1 && h("details", h("summary", failures.length > 1 ? "Other failures" : "Other waits"), h("ul", findings.slice(1)));
  if (!summary && !isCalm) return null;
  if (!isWhole && failures.length) {
    const [{ resource, reason }] = failures;
    return h("section.why.brief", { class: state, "aria-label": "Why" }, icon(state),
      h("p", resource && [page.link(resource), ": "], withoutRequestId(reason)),
      h("a", { href: page.href("graph") }, "Details"));
  }
  return h("section.why", { class: isCalm ? "progress calm" : state, "aria-label": "Why" },
    icon(isCalm ? "progress" : state),
    h("div",
      !(isCalm && findings.length) && h("h2", prose(summary || "An engine is taking it up.")),
      findings.length > 0 && h("ul", findings[0]),
      stack.trouble && h("p", `The engine here stopped: ${stack.trouble}`),
      advice.map((text) => h("p.advice", prose(text))),
      rest));
}
