// Builds the page's elements. Strings become text nodes, never markup.

export const byId = id => document.getElementById(id);

// el("p.muted", ...) makes an element with classes. Children that are false, 0, "" or missing are left out.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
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

// fill replaces an element's children, unless the reader has selected text among them.
export function fill(element, children) {
  const selection = getSelection();
  if (selection.isCollapsed || !element.contains(selection.anchorNode)) {
    element.replaceChildren(...children.filter(Boolean));
  }
}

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
