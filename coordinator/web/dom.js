// Builds and updates elements. Text only ever becomes a text node or an attribute's value, so it can't be markup.

const SVG_TAGS = new Set(["svg", "path"]);
// Control characters, and those that reorder the text around them.
const HIDDEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Shows what a terminal would obey as an escape, such as \x1b. */
function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(HIDDEN, (mark) => {
    const code = mark.charCodeAt(0).toString(16).padStart(2, "0");
    return code.length > 2 ? `\\u${code}` : `\\x${code}`;
  });
}

export function setTitle(text) {
  document.title = `${visible(text)} · Dorami`;
}

/** A child that is left out keeps its place as empty text, so that its neighbours stay the same elements. */
function nodesOf(children) {
  return children.flat(2).map((child) => {
    if (child instanceof Node) return child;
    return new Text(child === null || child === undefined || child === false ? "" : visible(String(child)));
  });
}

/** `tag` may carry classes, as in "td.number". Besides attributes, `props` takes `key`, `style` and `on…` handlers. */
export function h(tag, props, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = SVG_TAGS.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  if (classes.length > 0) node.setAttribute("class", classes.join(" "));
  for (const [prop, value] of Object.entries(props ?? {})) {
    if (value === null || value === undefined || value === false) continue;
    if (prop === "key") node.key = value;
    else if (prop === "style") Object.assign(node.style, value);
    else if (prop.startsWith("on")) (node.handlers ??= {})[prop] = node[prop] = value;
    else node.setAttribute(prop, value === true ? "" : visible(String(value)));
  }
  node.append(...nodesOf(children));
  return node;
}

function morph(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const name of fresh.getAttributeNames()) {
    const value = fresh.getAttribute(name);
    if (old.getAttribute(name) === value) continue;
    // The content security policy allows no style attribute to be set.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const prop in { ...old.handlers, ...fresh.handlers }) old[prop] = fresh.handlers?.[prop] ?? null;
  old.handlers = fresh.handlers;
  morphChildren(old, [...fresh.childNodes]);
}

function morphChildren(parent, children) {
  const wanted = new Set(children.map((child) => child.key));
  const keyed = new Map();
  for (const old of [...parent.childNodes]) {
    if (old.key === undefined) continue;
    if (wanted.has(old.key)) keyed.set(old.key, old);
    else old.remove();
  }
  let at = parent.firstChild;
  for (const fresh of children) {
    const inPlace = fresh.key === undefined && at?.key === undefined ? at : null;
    const old = keyed.get(fresh.key) ?? inPlace;
    keyed.delete(fresh.key);
    if (old && old === at) at = at.nextSibling;
    else parent.insertBefore(old ?? fresh, at);
    if (old?.nodeName === fresh.nodeName) morph(old, fresh);
    else old?.replaceWith(fresh);
  }
  while (at) {
    const surplus = at;
    at = at.nextSibling;
    surplus.remove();
  }
}

/** Gives `parent` these children. Elements that are already there stay, and so do focus, scrolling and selection. */
export function show(parent, ...children) {
  morphChildren(parent, nodesOf(children));
}
