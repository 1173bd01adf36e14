// Places units in layers, so that edges run one way. An open unit is laid out first, and is then one
// large box: edges only ever join siblings.

import { depths, groupBy } from "./folding.js";

const WIDTH = 176, HEIGHT = 52, FOLDED_HEIGHT = 82, PADDING = 12;
const GAP = 16, LANE = 6;

function boxOf(unit, open, isInRow) {
  if (!(unit.inner && open.has(unit.id))) return { unit, w: WIDTH, h: unit.inner ? FOLDED_HEIGHT : HEIGHT };
  const inner = layOut(unit.inner(), open, false, isInRow);
  const w = Math.max(WIDTH, inner.w + 2 * PADDING);
  return { unit, w, h: inner.h + HEIGHT + 2 * PADDING, inner: { ...inner, x: (w - inner.w) / 2, y: HEIGHT + PADDING } };
}

/** Boxes with no edges, in rows that make about the shape of a screen. */
function pack(boxes, top, least, isColumn) {
  const area = boxes.reduce((sum, box) => sum + (box.w + GAP) * (box.h + GAP), 0);
  const most = Math.max(least, isColumn ? 0 : Math.sqrt(area * 2), ...boxes.map((box) => box.w));
  let x = 0, y = top, rowHeight = 0;
  for (const box of boxes) {
    if (x && x + box.w > most) [x, y, rowHeight] = [0, y + rowHeight + GAP, 0];
    Object.assign(box, { x, y });
    [x, rowHeight] = [x + box.w + GAP, Math.max(rowHeight, box.h)];
  }
}

/** Without the edges that a longer way implies. */
function essential(units, depth) {
  const reach = new Map(), direct = new Map();
  for (const unit of units.toSorted((a, b) => depth.get(a) - depth.get(b))) {
    const earlier = unit.after.filter((each) => depth.get(each) < depth.get(unit));
    const implied = new Set(earlier.flatMap((each) => [...reach.get(each)]));
    direct.set(unit, earlier.filter((each) => !implied.has(each)));
    reach.set(unit, new Set([...implied, ...earlier]));
  }
  return direct;
}

/** Each slot goes as near to `wanted` as its order and size allow. Neighbours that collide pool. */
function settle(layer, wanted) {
  const pools = [];
  let offset = 0;
  layer.forEach((slot, index) => {
    slot.offset = offset += index ? (layer[index - 1].across + slot.across) / 2 + GAP : 0;
    let pool = { slots: [slot], sum: wanted(slot) - offset };
    while (pools.length && pools.at(-1).sum / pools.at(-1).slots.length > pool.sum / pool.slots.length) {
      const last = pools.pop();
      pool = { slots: [...last.slots, ...pool.slots], sum: last.sum + pool.sum };
    }
    pools.push(pool);
  });
  for (const { slots, sum } of pools) slots.forEach((slot) => (slot.at = sum / slots.length + slot.offset));
}

function arrange(layers) {
  const mean = (slot, others) => (others.length ? others.reduce((sum, each) => sum + each.at, 0) / others.length : slot.at);
  layers.forEach((layer) => settle(layer, () => 0));
  for (let round = 0; round < 9; round++) {
    const wanted = (slot) => mean(slot, round % 2 ? slot.next : slot.prior);
    for (const layer of round % 2 ? layers.toReversed() : layers) {
      if (round < 5) layer.sort((a, b) => wanted(a) - wanted(b));
      settle(layer, wanted);
    }
  }
}

function layered(boxes, sideways) {
  const units = boxes.map((box) => box.unit);
  const depth = depths(units, (unit) => unit.after), direct = essential(units, depth);
  for (const unit of units.toSorted((a, b) => depth.get(b) - depth.get(a))) {
    const users = units.filter((each) => direct.get(each).includes(unit));
    if (users.length > direct.get(unit).length) depth.set(unit, Math.min(...users.map((each) => depth.get(each))) - 1);
  }
  const slot = (layer, along, across, box) => ({ layer, along, across, box, prior: [], next: [] });
  const slots = new Map(boxes.map((box) => [box.unit, slot(depth.get(box.unit), sideways ? box.w : box.h, sideways ? box.h : box.w, box)]));
  // An edge that skips layers gets a lane in each, so that it passes between the boxes.
  const chains = units.flatMap((unit) => direct.get(unit).map((from) => {
    const lanes = Array.from({ length: depth.get(unit) - depth.get(from) - 1 }, (_, n) => slot(depth.get(from) + n + 1, Infinity, LANE));
    const chain = [slots.get(from), ...lanes, slots.get(unit)];
    chain.slice(1).forEach((each, n) => (each.prior.push(chain[n]), chain[n].next.push(each)));
    return chain;
  }));
  const all = [...new Set([...slots.values(), ...chains.flat()])].sort((a, b) => a.layer - b.layer);
  const layers = groupBy(all, (each) => each.layer);
  arrange(layers);
  const least = Math.min(...all.map((each) => each.at - each.across / 2));
  let start = 0;
  for (const layer of layers) {
    const thickness = Math.max(0, ...layer.map((each) => (each.box ? each.along : 0)));
    for (const each of layer) {
      const inset = each.box ? (thickness - each.along) / 2 : 0;
      Object.assign(each, { at: each.at - least, start, end: start + thickness, from: start + inset, to: start + thickness - inset });
      const corner = [each.at - each.across / 2, each.from];
      if (each.box) [each.box.x, each.box.y] = sideways ? corner.reverse() : corner;
    }
    const leaving = layer.reduce((sum, each) => sum + each.next.length, 0);
    start += thickness + Math.min(110, Math.max(34, 7 * leaving)); // Many edges need room to part.
  }
  const point = (across, along) => (sideways ? `${along} ${across}` : `${across} ${along}`);
  const edges = chains.map((chain) => {
    const [first, last] = [chain[0], chain.at(-1)];
    const curves = chain.slice(1).map((b, n) => {
      const a = chain[n], stop = b.start - (b === last ? 6 : 0), middle = (a.end + stop) / 2;
      return `L${point(a.at, a.end)}C${point(a.at, middle)} ${point(b.at, middle)} ${point(b.at, stop)}`;
    });
    const tip = last.from - 1;
    const arrow = `L${point(last.at, tip)}M${point(last.at - 4, tip - 5)}L${point(last.at, tip)}L${point(last.at + 4, tip - 5)}`;
    return { from: first.box.unit, to: last.box.unit, d: `M${point(first.at, first.to)}${curves.join("")}${arrow}` };
  });
  return { edges, across: Math.max(...all.map((each) => each.at + each.across / 2)) };
}

/** `isInRow` if it is inside a layout that runs sideways, where width is dear. */
export function layOut(units, open, sideways, isInRow = false) {
  const boxes = units.map((unit) => boxOf(unit, open, sideways));
  const used = new Set(units.flatMap((unit) => unit.after));
  const linked = boxes.filter((box) => box.unit.after.length || used.has(box.unit));
  const { edges, across } = linked.length ? layered(linked, sideways) : { edges: [], across: 0 };
  const extent = (some) => ({
    w: Math.max(sideways ? 0 : across, ...some.map((box) => box.x + box.w)),
    h: Math.max(sideways ? across : 0, ...some.map((box) => box.y + box.h)),
  });
  const taken = extent(linked), loose = boxes.filter((box) => !linked.includes(box));
  pack(loose, taken.h && taken.h + 2 * GAP, taken.w, isInRow && loose.length <= 6);
  linked.sort((a, b) => (sideways ? a.x + a.w / 2 - b.x - b.w / 2 || a.y - b.y : a.y + a.h / 2 - b.y - b.h / 2 || a.x - b.x));
  return { boxes: [...linked, ...loose], edges, ...extent(boxes) };
}
