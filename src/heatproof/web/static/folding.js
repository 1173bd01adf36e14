// Turns sibling resources into few enough boxes to read.
//
// A unit is a resource or a fold of several. It has `members`, the resources that it stands for,
// and `inner()` if it can be opened. A fold holds only whole steps of the build, or siblings of one
// step, so the edges between units never form a cycle.

import { count, shortType, stateOf, tally } from "./parts.js";

const MOST_PLAIN = 20; // More siblings than this are folded.
const SHORTEST_RUN = 4;
const MOST_STEPS = 14;
const MOST_PARTS = 12;

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return [...groups.values()];
}

/** For each item, the length of the longest chain before it. A cycle's items come last. */
export function depths(items, before) {
  const depth = new Map(), users = new Map(items.map((each) => [each, []])), waits = new Map();
  for (const item of items) {
    const earlier = before(item).filter((each) => users.has(each));
    waits.set(item, earlier.length);
    earlier.forEach((each) => users.get(each).push(item));
  }
  let step = 0;
  for (let ready = items.filter((each) => !waits.get(each)); ready.length; step++) {
    ready.forEach((each) => depth.set(each, step));
    ready = ready.flatMap((each) => users.get(each)).filter((each) => waits.set(each, waits.get(each) - 1).get(each) === 0);
  }
  items.forEach((each) => depth.has(each) || depth.set(each, step));
  return depth;
}

const briefType = (type) => shortType(type).replace(/^\w+ (?=\w{14})/, "");
const stem = (resource) => resource.name.replace(/\d+/g, "*");
const everything = (members) => members.flatMap((each) => [each, ...each.inside]);
const once = (make) => { let made; return () => (made ??= make()); };

function single(resource) {
  const size = resource.children.length;
  const label = resource.path.split("/").slice(/^\d+$/.test(resource.name) ? -2 : -1).join("/"); // "0" alone says little.
  return {
    id: resource.path, label, resource, members: [resource], all: resource.inside,
    detail: size && /::\w+Group$/.test(resource.type) ? `Group of ${size}` : briefType(resource.type),
    inner: size ? once(() => unitsOf(resource.children)) : null,
  };
}

function fold(members, label, detail, inner) {
  const id = `${members[0].path}\n${members.at(-1).path}\n${label.slice(-1)}`;
  return { id, label, detail, members, all: everything(members), inner: once(inner) };
}

function slices(items, most) {
  const size = [5, 10, 25, 50, 100, 250].find((each) => items.length <= each * most) ?? Math.ceil(items.length / most);
  return Array.from({ length: Math.ceil(items.length / size) }, (_, n) => items.slice(n * size, (n + 1) * size));
}

function range(members) {
  const ends = [members[0], members.at(-1)], numbers = ends.map((each) => each.name.match(/\d+/g));
  const isNumbered = members.every((each) => stem(each) === stem(ends[0])) && numbers[0]?.length === 1;
  return (isNumbered ? numbers.flat() : ends.map((each) => each.name)).join(" … ");
}

const kinds = (members) =>
  members.every((each) => each.type === members[0].type)
    ? `${members.length} × ${shortType(members[0].type).replace(/^\w+ (?=\w{9})/, "")}` : count(members.length, "resource");

/** Siblings that do not depend on each other. */
function parts(members) {
  if (members.length <= 25) return members.map(single);
  return slices(members, MOST_PARTS).map((part) =>
    part.length === 1 ? single(part[0]) : fold(part, range(part), kinds(part), () => link(parts(part))));
}

function run(members) {
  const label = members.every((each) => stem(each) === stem(members[0])) ? stem(members[0]) : `${members[0].name} and others`;
  return fold(members, label, kinds(members), () => link(parts(members)));
}

function runs(step) {
  const units = groupBy(step, (each) => each.type).flatMap((alike) => {
    const named = groupBy(alike, stem);
    return (named.length <= 4 ? named : [alike]).flatMap((group) => (group.length < SHORTEST_RUN ? group.map(single) : [run(group)]));
  });
  return units.length <= MOST_PLAIN ? units : [fold(step, `${step[0].name} and others`, kinds(step), () => link(units))];
}

function link(units) {
  const holders = new Map(units.flatMap((unit) => unit.members.map((each) => [each.path, unit])));
  for (const unit of units) {
    const earlier = unit.members.flatMap((each) => each.after.map((path) => holders.get(path)));
    unit.after = [...new Set(earlier)].filter((each) => each && each !== unit);
  }
  return units;
}

export function unitsOf(siblings) {
  if (siblings.length <= MOST_PLAIN) return link(siblings.map(single));
  const byPath = new Map(siblings.map((each) => [each.path, each]));
  const depth = depths(siblings, (each) => each.after.map((path) => byPath.get(path)));
  const steps = groupBy(siblings.toSorted((a, b) => depth.get(a) - depth.get(b)), (each) => depth.get(each));
  const units = steps.length > MOST_STEPS
    ? slices(steps, MOST_PARTS).map((band) => band.flat()).map((members) =>
      members.length === 1 ? single(members[0]) : fold(members, `from ${members[0].name}`, `${count(members.length, "resource")}, in steps`, () => unitsOf(members)))
    : steps.flatMap(runs);
  return units.length === 1 && !units[0].resource ? units[0].inner() : link(units);
}

export function stateOfUnit(unit) {
  if (unit.resource) return stateOf(unit.resource.status);
  const states = tally(unit.all).map(([state]) => state);
  return states[0] === "pending" && states.length > 1 ? "progress" : states[0];
}

/** The units that hold this resource, outermost first. The last is its own. */
export function trailTo(units, resource) {
  const unit = units.find((each) => each.resource === resource || each.all.includes(resource));
  return !unit ? [] : unit.resource === resource ? [unit] : [unit, ...trailTo(unit.inner(), resource)];
}
