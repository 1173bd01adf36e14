// Pages are functions from state to a tree, which is patched into the document. Strings become
// text nodes and nothing is ever parsed as HTML, so users' text stays text.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);

/** h("a.class", {attributes, style, onevent, key, mounted}, ...children) */
export function h(selector, ...children) {
  const first = children[0];
  const given = first?.constructor === Object && !first.tag ? children.shift() : {};
  const [tag, ...classes] = selector.split(".");
  const props = { ...given, class: [...classes, given.class].filter(Boolean).join(" ") || null };
  return { tag: tag || "div", props, children: tidy(children) };
}

function tidy(children) {
  return children
    .flat(Infinity)
    .filter((each) => each !== null && each !== undefined && each !== false && each !== "")
    .map((each) => (each.tag ? each : String(each)));
}

function setProps(element, props, old) {
  for (const name of Object.keys({ ...old, ...props })) {
    const value = props[name];
    if (name === "key" || name === "mounted") continue;
    if (name === "style") {
      for (const key of Object.keys({ ...old.style, ...value })) {
        if (value?.[key] !== old.style?.[key]) element.style.setProperty(key, value?.[key] ?? "");
      }
    } else if (name.startsWith("on")) {
      element[name] = value ? (event) => { value(event); redraw(); } : null;
    } else if (PROPERTIES.has(name)) {
      if (element[name] !== value) element[name] = value ?? "";
    } else if (value !== old[name]) {
      const isOff = value === null || value === undefined || value === false;
      if (name.startsWith("aria-") && value === false) element.setAttribute(name, "false");
      else if (isOff) element.removeAttribute(name);
      else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
    }
  }
}

// A child is matched by its key, or else by its tag and class, so that focus survives a redraw.
const identity = (node) => node.tag ? `${node.tag} ${node.props.key ?? node.props.class?.split(" ")[0]}` : "";

function patch(parent, children, mounted) {
  const spare = new Map();
  for (const element of parent.childNodes) {
    const id = identity(element.drawn ?? "");
    spare.get(id)?.push(element) ?? spare.set(id, [element]);
  }
  const elements = children.map((node) => spare.get(identity(node))?.shift());
  for (const left of spare.values()) left.forEach((element) => element.remove());
  children.forEach((node, index) => {
    const element = elements[index] ?? create(parent, node, mounted);
    if (parent.childNodes[index] !== element) parent.insertBefore(element, parent.childNodes[index]);
    if (node.tag) {
      patch(element, node.children, mounted);
      setProps(element, node.props, element.drawn?.props ?? {});
    } else if (element.data !== node) {
      element.data = node;
    }
    element.drawn = node;
  });
}

function create(parent, node, mounted) {
  if (!node.tag) return document.createTextNode(node);
  const isSvg = node.tag === "svg" || parent.namespaceURI === SVG;
  const element = isSvg ? document.createElementNS(SVG, node.tag) : document.createElement(node.tag);
  if (node.props.mounted) mounted.push(() => node.props.mounted(element));
  return element;
}

let draw = () => {};
let isDue = false;

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

export function mount(root, view) {
  draw = () => {
    const mounted = [];
    patch(root, tidy([view()]), mounted);
    mounted.forEach((call) => call());
  };
  redraw();
}
