// Follows one stack. A poll brings only new events, and those are applied to the resources here.
// The whole list is read again when its shape may have changed, and less often the longer it is.

import { poll, Remote, request } from "./api.js";
import { byName } from "./parts.js";

const MS_PER_RESOURCE = 8;

export const parentOf = (path) => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const nameOf = (path) => path.slice(path.lastIndexOf("/") + 1);

export class Watch {
  stack = null;
  events = []; // The newest, with no gap.
  resources = null; // By path. Each has `children`, and `inside` for all below it.
  roots = [];
  shape = 0; // Grows when a resource or an edge comes or goes.
  #remote = new Remote();
  #read = { event: -1, revision: -1, at: -Infinity, isDue: true };

  constructor(id) {
    this.id = id;
    Object.assign(this, poll(() => this.#step()));
  }

  get(path, version) {
    return this.#remote.get(`stacks/${this.id}/${path}`, version);
  }

  request(method, path, body) {
    return request(method, `stacks/${this.id}/${path}`, body);
  }

  async #step() {
    try {
      const after = this.events.at(-1)?.id ?? 0;
      const news = await request("GET", `stacks/${this.id}?seen=${this.stamp ?? ""}&after=${after}`);
      if (news) this.#take(news);
      this.error = null;
    } catch (error) {
      if (![403, 404].includes(error.status)) throw error;
      this.error = error;
      return 10_000;
    }
    const read = this.#read;
    const isStale = read.isDue || read.revision !== this.stack.revision;
    const isRested = performance.now() - read.at > (this.resources?.size ?? 0) * MS_PER_RESOURCE;
    if (isStale && (isRested || !this.stack.running)) await this.#readResources();
    return this.stack.running && !this.stack.interrupted ? 1000 : 2500;
  }

  #take({ stamp, stack, events, more }) {
    const isBlind = stack.event !== this.stack?.event && !events.length;
    Object.assign(this, { stamp, stack, events: more ? events : this.events.concat(events) });
    if (more) this.hasOlder = true;
    this.#read.isDue ||= more || isBlind;
    this.#apply(events);
  }

  #apply(events) {
    for (const event of events) {
      if (!event.resource || event.id <= this.#read.event || event.status.startsWith("SIGNAL")) continue;
      const resource = this.resources?.get(event.resource);
      // One that has no row yet may be a group, and a delete may be of an object that was replaced.
      const isDelete = event.status.startsWith("DELETE");
      if (!resource?.key || isDelete) this.#read.isDue = true;
      if (resource && !(isDelete && event.physical_id && event.physical_id !== resource.id)) {
        Object.assign(resource, { status: event.status, reason: event.reason, status_at: event.at });
        resource.id = event.physical_id ?? resource.id;
      }
    }
  }

  async #readResources() {
    const { revision } = this.stack;
    let reply = { event: Infinity, resources: [] };
    try {
      reply = await this.request("GET", "resources");
    } catch (error) {
      if (error.status !== 403) throw error;
      this.refusal = error;
    }
    this.#read = { event: reply.event, revision, at: performance.now(), isDue: false };
    const listed = reply.resources.sort((a, b) => byName(a.path, b.path));
    const outline = JSON.stringify(listed.map((each) => [each.path, each.type, each.after?.toSorted()]));
    if (outline === this.outline) {
      for (const each of listed) Object.assign(this.resources.get(each.path), { reason: "", id: null }, each);
    } else {
      this.#build(listed);
      this.outline = outline;
    }
    this.#apply(this.events);
  }

  #build(listed) {
    const blank = (path) => ({ name: nameOf(path), reason: "", after: [], children: [], inside: [] });
    this.resources = new Map(listed.map((each) => [each.path, { ...blank(each.path), ...each }]));
    this.roots = [];
    for (const resource of this.resources.values()) {
      (this.resources.get(parentOf(resource.path))?.children ?? this.roots).push(resource);
      for (let path = parentOf(resource.path); path; path = parentOf(path)) {
        this.resources.get(path)?.inside.push(resource);
      }
    }
    this.shape += 1;
  }

  async readOlder() {
    const older = await this.request("GET", `events?before=${this.events[0].id}`);
    Object.assign(this, { events: older.events.concat(this.events), hasOlder: older.more });
  }

  /** A `Remote`'s entry for all of an operation's events, kept up to date. */
  eventsOf(number) {
    const first = this.events[0];
    const isAtHand = first && (!this.hasOlder || first.operation < number);
    const entry = isAtHand ? { value: { events: [] } } : this.get(`events?operation=${number}`, first?.id ?? 0);
    if (!entry.value) return entry;
    const last = entry.value.events.at(-1)?.id ?? 0;
    return { value: entry.value.events.concat(this.events.filter((each) => each.operation === number && each.id > last)) };
  }
}
