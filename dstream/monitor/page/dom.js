// Builds the page's elements. Strings become text nodes, never markup.

export const byId = id => document.getElementById(id);

// el("p.muted", ...) makes an element with classes. Children that are false, 0, "" or missing are left out.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

// toned colours an element as a state of the job, if it is given one.
export function toned(element, state) {
  if (state) element.dataset.state = state;
  return element;
}

export function bar(fraction) {
  const filled = el("span");
  filled.style.width = `${100 * Math.min(fraction, 1)}%`;
  return el("span.bar", filled);
}

// errorBox can be focused, so that the keyboard can scroll it.
export const errorBox = text => Object.assign(el("pre", text), { tabIndex: 0 });

// keyed names an element, so that fill finds it again when its siblings have changed.
export function keyed(element, key) {
  element.dataset.key = key;
  return element;
}

// fill gives an element new children. It changes those that it has in place, so that focus, scrolling,
// a click that is under way and an open <details> all last through a redraw.
export function fill(element, children) {
  const wanted = children.filter(Boolean).map(child => typeof child === "string" ? new Text(child) : child);
  const unused = [...element.childNodes];
  const nodes = wanted.map(node => {
    const at = unused.findIndex(old => old.nodeName === node.nodeName && old.dataset?.key === node.dataset?.key);
    return at < 0 ? node : update(unused.splice(at, 1)[0], node);
  });
  unused.forEach(old => old.remove());
  nodes.forEach((node, i) => {
    if (element.childNodes[i] !== node) element.insertBefore(node, element.childNodes[i] ?? null);
  });
}

// update makes old look like node, and returns it.
function update(old, node) {
  if (old instanceof Text) {
    if (old.data === node.data) return old;
    // New text would undo the reader's selection.
    if (!getSelection().isCollapsed && getSelection().containsNode(old, true)) byId("held").hidden = false;
    else old.data = node.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === "style") old.style.cssText = value; // the content policy refuses the attribute
    else old.setAttribute(name, value);
  }
  fill(old, [...node.childNodes]);
  return old;
}

document.addEventListener("selectionchange", () => byId("held").hidden ||= getSelection().isCollapsed);

// choice makes a row of buttons, and returns a function that gives the index of the pressed one.
export function choice(element, labels, changed) {
  let chosen = 0;
  const mark = () => buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
  const buttons = labels.map((label, i) => Object.assign(el("button", label), {
    onclick() {
      chosen = i;
      mark();
      changed();
    },
  }));
  mark();
  element.append(...buttons);
  return () => chosen;
}
