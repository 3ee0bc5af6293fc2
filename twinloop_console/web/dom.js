// Everything shown is made of text nodes, so markup in it stays text.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export function write(element, text, className = element.className) {
  if (element.textContent !== (text ?? "")) element.textContent = text ?? "";
  if (element.className !== className) element.className = className;
}

const built = new WeakMap();

// Only when `source` has changed, so that a selection or a click in progress survives.
export function rebuild(element, source, children) {
  const key = JSON.stringify(source ?? null);
  if (built.get(element) === key) return false;
  built.set(element, key);
  element.replaceChildren(...children(source).filter(Boolean));
  return true;
}

export const list = (lines, className = "") => lines.length > 0 && make("ul", { className }, ...lines.map((line) => make("li", {}, line)));
export const words = (name) => name.replaceAll("_", " ");
