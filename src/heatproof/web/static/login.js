// Logging in, and choosing a project.

import { app, request, setSession, stored } from "./api.js";
import { h, redraw } from "./dom.js";
import { choice, matches, problem, prose, search } from "./parts.js";

// Each field is a name, a label and its input's attributes.
const SECRET = { type: "password", autocomplete: "off" };
const METHODS = {
  password: ["Password", [
    ["user", "User name", { autocomplete: "username" }],
    ["password", "Password", { type: "password", autocomplete: "current-password" }],
    ["domain", "Domain", { mounted: (input) => (input.value = stored("domain") ?? "Default") }],
  ]],
  application_credential: ["App credential", [["id", "Credential ID", {}], ["secret", "Secret", SECRET]]],
  token: ["Token", [["token", "Token", SECRET]]],
};
const form = { method: "password", isBusy: false };

async function send(method, body) {
  form.isBusy = true;
  try {
    setSession(await request(method, "session", body));
  } catch (error) {
    const hasEnded = error.status === 401 && method !== "POST";
    setSession(hasEnded ? { mode: "service" } : app.session, error.message);
  }
  form.isBusy = false;
  redraw();
}

export const chooseProject = (project) => send("PUT", { project });
export const logOut = () => send("DELETE");

function submit(event) {
  event.preventDefault();
  const fields = Object.fromEntries(new FormData(event.target));
  if (fields.domain) stored("domain", fields.domain);
  if (!form.isBusy) send("POST", { method: form.method, ...fields });
}

function login() {
  const methods = Object.entries(METHODS).map(([method, [label]]) => [method, label]);
  const fields = METHODS[form.method][1].map(([name, label, attributes]) =>
    h("label.field", { key: name }, label, h("input", { name, required: true, autocapitalize: "none", spellcheck: "false", ...attributes })));
  return [
    h("h1", "Log in"),
    h("p.muted", "Use your OpenStack account."),
    choice("Way to log in", methods, form.method, (method) => (form.method = method)),
    h("form", { method: "post", onsubmit: submit, mounted: (element) => element.elements[0].focus() },
      fields,
      h("button.primary", { "aria-disabled": form.isBusy }, form.isBusy ? "Logging in…" : "Log in")),
  ];
}

function projects() {
  const { user, projects: all } = app.session;
  const buttons = all.filter((each) => matches(form, each.name)).map((each) =>
    h("button", { key: each.id, onclick: () => chooseProject(each.id) }, each.name));
  return [
    h("h1", "Choose a project"),
    h("p.muted", `You are logged in as ${user}.`),
    all.length > 8 && search(form, "Filter projects"),
    h(".projects", { mounted: (element) => element.firstChild?.focus() }, buttons),
    h("button.quiet", { onclick: logOut }, "Log out"),
  ];
}

function locked() {
  return [
    h("h1", "Open your link"),
    h("p.muted", prose("This dashboard is one person's. Open the link that `heatproof ui` printed in your terminal.")),
  ];
}

export function entrance() {
  const { mode, proof } = app.session;
  return h("main.entrance",
    h(".brand", h("img", { src: "logo.svg", alt: "" }), "heatproof"),
    h(".card", mode === "local" ? locked() : proof ? projects() : login(), app.notice && problem({ message: app.notice })));
}
