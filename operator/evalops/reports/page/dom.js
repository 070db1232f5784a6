// Elements are built here and nowhere else. A string always becomes a text node, never markup.

// Control characters, and those that reorder text, are spelled out so that none can hide or disguise what follows.
const UNSEEN = /\r(?!\n)|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const spelled = (text) => text.replace(UNSEEN, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

// `null`, `undefined`, `false` and "" leave no trace, so that `value && element` reads well.
export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  element.replaceChildren(...kept.map((child) => (child instanceof Node ? child : spelled(String(child)))));
  return element;
}

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

// h("button.chip", {onclick}, "text", child)
export const h = (selector, ...children) => build((tag) => document.createElement(tag), selector, children);
export const svg = (selector, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, children);

// Gives a function that hands on a promise's outcome only if no later promise was given to it.
export function latestOnly() {
  let latest;
  return (promise, use, fail) => {
    latest = promise;
    return promise.then(
      (value) => latest === promise && use(value),
      (error) => latest === promise && fail(error),
    );
  };
}
