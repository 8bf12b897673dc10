// Describes elements, and brings the page in line with a description. An element that is described
// again is changed in place, so it keeps its focus, selection and scroll position.
// A string is always a text node, so a tenant's text cannot become markup.

import { redraw } from "./redraw.js";

/**
 * `h("a.quiet", {href, onclick}, "text")`. The attributes may be left out. Among the children,
 * arrays are flattened, and null, false and "" are left out. A child that can change its place
 * among its siblings needs the attribute `key`.
 */
export const h = (name, ...rest) => new Description("http://www.w3.org/1999/xhtml", name, rest);
export const svg = (name, ...rest) => new Description("http://www.w3.org/2000/svg", name, rest);

class Description {
  constructor(namespace, name, children) {
    const [tag, ...classes] = name.split(".");
    const { key, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
    attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || null;
    Object.assign(this, { namespace, name, tag, key, attributes, children });
  }
}

// What the user types or ticks is in these properties, and not in the attributes of those names.
const PROPERTIES = ["value", "checked"];

const identities = new WeakMap();
const drawnAttributes = new WeakMap();

/** Makes the children of `parent` what `content` describes. */
export function update(parent, content) {
  const present = new Map([...parent.childNodes].map((node) => [identities.get(node), node]));
  const children = new Map();
  for (const [identity, child] of identified(content)) {
    children.set(present.get(identity) ?? create(identity, child), child);
    present.delete(identity);
  }
  for (const node of [...parent.childNodes]) if (!children.has(node)) node.remove();
  for (const [node, child] of children) {
    if (child instanceof Description) {
      // The children come first, since a select takes only the value of an option that it has.
      update(node, child.children);
      updateAttributes(node, child.attributes);
    } else if (node.data !== String(child)) node.data = child;
  }
  arrange(parent, children.keys());
}

/** A child is known by its key, or else by its place, counting the children that are left out. */
function* identified(content, place = "") {
  if (Array.isArray(content)) {
    for (const [index, child] of content.entries()) yield* identified(child, `${place}/${index}`);
  } else if (content instanceof Description) {
    yield [`${content.name} ${content.key ?? place}`, content];
  } else if (content || content === 0) yield [place, content];
}

function create(identity, child) {
  const node =
    child instanceof Description
      ? document.createElementNS(child.namespace, child.tag)
      : document.createTextNode("");
  identities.set(node, identity);
  return node;
}

/** Moving a node would drop the focus or selection in it, so its siblings move round it. */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || isInUse(node)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const isInUse = (node) => node.contains(document.activeElement) || hasSelection(node);

export function hasSelection(node) {
  const selection = getSelection();
  return selection.type === "Range" && node.contains(selection.anchorNode);
}

/** Only what differs from the last description is set, so what the user did meanwhile stays. */
function updateAttributes(element, attributes) {
  const before = drawnAttributes.get(element) ?? {};
  drawnAttributes.set(element, attributes);
  for (const name of Object.keys({ ...before, ...attributes })) {
    if (attributes[name] !== before[name]) setAttribute(element, name, attributes[name]);
  }
}

function setAttribute(element, name, value) {
  if (name.startsWith("on")) element[name] = value ? thenRedraw(value) : null;
  else if (PROPERTIES.includes(name)) {
    if (element[name] !== value) element[name] = value ?? "";
  } else if (name === "style") {
    // The content security policy refuses a style attribute, but allows this.
    Object.assign(element.style, value);
  } else if (value === false || value == null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

/** A handler only changes state. The page is drawn after it, and again when its promise settles. */
const thenRedraw = (handler) => (event) => {
  handler(event)?.finally?.(redraw);
  redraw();
};
