// Builds elements. Strings only ever become text nodes and attribute values, never markup.

/** `h("a.button", {href, onclick, vars: {share: "5%"}}, ...children)`; the options are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

/** Replaces an element's children. Arrays are flattened, and null, undefined and false dropped. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

function build(element, classes, rest) {
  const options = rest[0]?.constructor === Object ? rest.shift() : {};
  const { vars = {}, ...attributes } = options;
  for (const [name, value] of Object.entries(attributes).filter(([, value]) => isPresent(value))) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  for (const [name, value] of Object.entries(vars)) element.style.setProperty(`--${name}`, value);
  for (const name of classes) element.classList.add(name);
  return fill(element, rest);
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
