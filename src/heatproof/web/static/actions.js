// The buttons that change a stack. Each shows its plan first, and asks.

import { h, redraw } from "./dom.js";
import { choice, problem, waiting } from "./parts.js";
import { preview } from "./plans.js";

const BUTTONS = { resume: "Resume…", cancel: "Cancel…", stop: "Cancel…", rollback: "Roll back…", delete: "Delete…" };

function wording({ action, plan, revision }, stack) {
  const what = `${stack.operation.action.toLowerCase()} of ${stack.name}`, target = plan?.revision ?? revision;
  const back = !plan ? "" : target ? ` and the stack goes back to revision ${target}` : " and all that it has made is deleted";
  return {
    resume: [`Resume the ${what}?`, "An engine carries on from where the last one stopped, for as long as heatproof ui runs.", "Resume"],
    cancel: [`Cancel the ${what}?`, `Nothing new starts${back}.`, "Cancel and roll back"],
    stop: [`Cancel the ${what}?`, "Nothing new starts, and what has begun finishes. The stack stays as it then is, and is marked failed.", "Stop here"],
    rollback: [`Roll ${stack.name} back${target ? ` to revision ${target}` : ""}?`, "The stack is updated to that revision's templates and parameters.", "Roll back"],
    delete: [`Delete ${stack.name}?`, "Its resources are deleted from the cloud. This cannot be undone.", "Delete stack"],
  }[action];
}

export function ask(page, action, revision) {
  const needsPlan = action !== "stop" && action !== "resume";
  const asking = (page.asking = { action, revision, needsPlan, operation: page.watch.stack.operation.number, typed: "" });
  if (!needsPlan) return;
  page.watch.request("GET", `plans/${action}${revision ? `?revision=${revision}` : ""}`)
    .then((plan) => ({ plan, operation: plan.operation }), (error) => ({ planError: error }))
    .then((result) => (Object.assign(asking, result), redraw()));
}

export function buttons(page) {
  const { actions } = page.watch.stack;
  const offered = actions.filter((each) => each !== "stop" || !actions.includes("cancel"));
  return h(".actions", offered.map((action) =>
    h("button", { key: action, class: { delete: "danger", resume: "primary" }[action], onclick: () => ask(page, action) }, BUTTONS[action])));
}

async function confirm(page, asking, dialog) {
  Object.assign(asking, { isBusy: true, error: null });
  try {
    await page.watch.request("POST", `actions/${asking.action}`, { operation: asking.operation, revision: asking.plan?.revision });
    dialog.close();
  } catch (error) {
    asking.error = error;
  }
  asking.isBusy = false;
  page.watch.wake();
  redraw();
}

export function confirmation(page) {
  const { asking } = page, { stack } = page.watch;
  if (!asking) return null;
  const { action, plan, planError, needsPlan } = asking;
  const [title, text, label] = wording(asking, stack);
  // A way out must not depend on a cloud that is too broken to plan against.
  const mayGoBlind = planError && action !== "rollback" && (action === "cancel" || planError.status >= 500);
  const isPossible = !needsPlan || mayGoBlind || (plan && (action === "cancel" || !plan.problems.length));
  const isReady = isPossible && !asking.isBusy && (action !== "delete" || asking.typed === stack.name);
  const onsubmit = (event) => {
    event.preventDefault();
    if (isReady) confirm(page, asking, event.target.closest("dialog"));
  };
  const ways = [["cancel", "Roll back"], ["stop", "Stop where it is"]];
  const hasWays = ways.every(([each]) => stack.actions.includes(each)) && ways.some(([each]) => each === action);
  return h("dialog", { "aria-labelledby": "asked", mounted: (element) => element.showModal(), onclose: () => (page.asking = null) },
    h("form", { onsubmit },
      h("header", h("h2", { id: "asked" }, title), h("p.muted", text)),
      h(".body", { tabindex: 0, autofocus: true, role: "group", "aria-label": "Plan" },
        hasWays && choice("How to cancel", ways, action, (each) => ask(page, each)),
        needsPlan && (plan ? preview(asking, plan) : planError ? problem(planError) : waiting("Working out the plan…"))),
      asking.error && h(".padded", problem(asking.error)),
      h("footer",
        action === "delete" && isPossible && h("label.field", h("span", "Type ", h("strong", stack.name), " to confirm"),
          h("input", { value: asking.typed, autocomplete: "off", autocapitalize: "none", spellcheck: "false", oninput: (event) => (asking.typed = event.target.value) })),
        h("button", { key: "no", type: "button", onclick: (event) => event.target.closest("dialog").close() }, "Go back"),
        h("button.primary", { class: action !== "resume" && "danger", "aria-disabled": !isReady }, label))));
}
