// Makes a live page equal to a newer copy of it, and touches only what differs. So the focus, selected text, scrolled
// tables, open details and typed values all stay as they are.

// An element with an id or a data-key is matched by that, and any other node by its place among its kind.
const keyOf = (node) => `${node.nodeName} ${node.id ?? ""} ${node.dataset?.key ?? ""}`;

const isVisitors = (node, name) => node.nodeName === "DETAILS" && name === "open";

function morphAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isVisitors(old, name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isVisitors(old, name)) old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const unused = new Map();
  for (const child of old.childNodes) {
    if (!unused.has(keyOf(child))) unused.set(keyOf(child), []);
    unused.get(keyOf(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const match = unused.get(keyOf(child))?.shift();
    return match ? morph(match, child) : child;
  });
  for (const child of [...unused.values()].flat()) child.remove();

  // Moving an element resets it, so only text moves to make room.
  let next = old.firstChild;
  for (const child of wanted) {
    while (child.nodeType === Node.ELEMENT_NODE && next && next.nodeType !== Node.ELEMENT_NODE) next = next.nextSibling;
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!old.isEqualNode(fresh)) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  }
  return old;
}
