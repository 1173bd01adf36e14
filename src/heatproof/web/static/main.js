// The frame around every page, and the routes: #/ and #/stacks/ID/TAB?QUERY.

import { app, request, setSession, stored } from "./api.js";
import { h, mount, redraw } from "./dom.js";
import { StackList } from "./list.js";
import { chooseProject, entrance, logOut } from "./login.js";
import { icon, note, problem, waiting } from "./parts.js";
import { StackPage } from "./stack.js";

let page = null;
let startError = null;

function currentPage() {
  const [path, query] = location.hash.slice(1).split("?");
  const [, id, tab] = path.match(/^\/stacks\/([\w-]+)(?:\/(\w+))?/) ?? [];
  const { mode, proof, project } = app.session;
  const key = proof && (project || mode === "local") ? `${proof} ${project?.id} ${id}` : null;
  if (key !== (page?.key ?? null)) {
    page?.stop();
    page = key && Object.assign(id ? new StackPage(id) : new StackList(), { key });
  }
  return page && Object.assign(page, { tab, query: new URLSearchParams(query) });
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  stored("theme", (root.dataset.theme = wanted === system ? "" : wanted));
}

function account() {
  const { mode, user, project, projects } = app.session;
  if (mode === "local") return h("span.muted.wide", "Local state");
  const options = projects.map((each) => h("option", { value: each.id }, each.name));
  const onchange = (event) => chooseProject(event.target.value).then(() => (location.hash = "#/"));
  return [
    h("span.muted.wide", "Project"),
    projects.length > 1
      ? h("select", { "aria-label": "Project", value: project.id, onchange }, options)
      : h("span.project", { title: "Project" }, project.name),
    h("span.user.muted.wide", { title: "User" }, user),
    h("button.quiet", { onclick: logOut }, "Log out"),
  ];
}

function view() {
  if (!app.session) return h("main.entrance", startError ? problem(startError) : waiting());
  const shown = currentPage();
  document.title = [shown?.title ?? "Log in", "heatproof"].join(" · ");
  if (!shown) return entrance();
  const takeFocus = (element) => element.focus({ preventScroll: true });
  return [
    h("header.top",
      h("a.brand", { href: "#/" }, h("img", { src: "logo.svg", alt: "" }), h("span", "heatproof")),
      h("nav.crumbs", { "aria-label": "Breadcrumb" },
        h("a", { href: "#/" }, "Stacks"),
        shown.name && h("span", { "aria-current": "page" }, shown.name)),
      account(),
      h("button.quiet", { onclick: switchTheme, "aria-label": "Switch between light and dark", title: "Light or dark" }, icon("theme"))),
    h("main", { key: shown.key, tabindex: -1, mounted: takeFocus },
      app.offline && h(".offline", { role: "alert" }, note("warning", `${app.offline} This page may be out of date, and keeps trying.`)),
      app.notice && problem({ message: app.notice }),
      shown.view()),
  ];
}

async function start() {
  const key = location.hash.match(/^#key=([\w-]+)$/)?.[1];
  if (key) history.replaceState(null, "", "#/");
  try {
    setSession(await request(key ? "POST" : "GET", "session", key && { key }));
  } catch (error) {
    if (key && error.status === 401) setSession({ mode: "local" }, error.message);
    startError = error;
    redraw();
  }
}

addEventListener("hashchange", () => (location.hash.startsWith("#key=") ? start() : redraw()));
addEventListener("resize", redraw);
addEventListener("keydown", (event) => {
  const box = document.querySelector("main .search input");
  if (event.key === "/" && box && !event.target.closest("input, select, dialog")) {
    event.preventDefault();
    box.focus();
  }
});
mount(document.getElementById("app"), view);
start();
