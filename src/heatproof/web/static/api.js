// Requests to the server, and who is logged in.

import { redraw } from "./dom.js";

const PROOF = "X-Heatproof-Proof";

export const app = { session: null, notice: "", offline: "", skew: 0 };

/** By the server's clock. */
export const now = () => Date.now() / 1000 + app.skew;

export function stored(name, value) {
  try {
    return value === undefined ? localStorage.getItem(name) : localStorage.setItem(name, value);
  } catch {
    return null;
  }
}

/** Null for "nothing has changed". */
export async function request(method, path, body) {
  const headers = { [PROOF]: app.session?.proof ?? stored("proof") ?? "none" };
  let response;
  try {
    response = await fetch(`api/${path}`, { method, headers, body: body && JSON.stringify(body) });
  } catch {
    throw new Error("The server does not answer.");
  }
  if (response.status === 204) return null;
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) {
    if (reply.now) app.skew = reply.now - Date.now() / 1000;
    return reply;
  }
  const message = reply?.error?.message ?? `The server answered with status ${response.status}.`;
  if (response.status === 401 && path !== "session" && app.session?.proof) {
    // Another tab may have logged in again, or chosen another project.
    const session = await request("GET", "session");
    const isNew = session.proof && session.proof !== headers[PROOF];
    setSession(isNew ? session : { mode: session.mode }, isNew ? "" : message);
  }
  throw Object.assign(new Error(message[0].toUpperCase() + message.slice(1)), { status: response.status });
}

export function setSession(session, notice = "") {
  Object.assign(app, { session, notice });
  if (session.mode === "local" && session.proof) stored("proof", session.proof);
  redraw();
}

/** Calls `step` until told to stop, and not while the page is hidden. It returns the pause in ms. */
export function poll(step) {
  let timer, isStopped, isBusy, isWanted;
  async function wake() {
    clearTimeout(timer);
    isWanted = isBusy;
    if (isStopped || isBusy) return;
    let pause = 3000;
    isBusy = true;
    try {
      pause = await step();
      app.offline = "";
    } catch (error) {
      app.offline = error.status === 401 ? "" : error.message;
    }
    isBusy = false;
    timer = setTimeout(() => document.hidden || wake(), isWanted ? 0 : pause);
    redraw();
  }
  document.addEventListener("visibilitychange", wake);
  wake();
  return {
    wake,
    stop() {
      isStopped = true;
      document.removeEventListener("visibilitychange", wake);
    },
  };
}

/** Replies that a page asks for as it draws. An old one is shown until the new one has come. */
export class Remote {
  #entries = new Map();

  get(path, version = "") {
    if (!this.#entries.has(path)) this.#entries.set(path, {});
    const entry = this.#entries.get(path);
    if (entry.version !== version && !entry.isLoading) {
      Object.assign(entry, { version, isLoading: true });
      entry.retry = () => Object.assign(entry, { version: null, error: null });
      request("GET", path)
        .then((value) => ({ value, error: null }), (error) => ({ error }))
        .then((result) => {
          Object.assign(entry, result, { isLoading: false });
          redraw();
        });
    }
    return entry;
  }
}
