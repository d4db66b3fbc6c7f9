// Fields, and dialogs that ask before they act.

import { fill, h } from "../dom.js";
import { sentence } from "../format.js";

export function field(name, control, help) {
  return h("label.field", h("span", name), control, help && h("small", help));
}

/** `choices` are values, or `[value, text]`. */
export function select(attributes, choices, chosen) {
  const options = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h(
    "select",
    attributes,
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

export const classNames = (scope) => scope.model.classes.map((each) => each.name);

/** Calls `act(values)` on submit, one at a time, and shows in the form why it failed. */
export function form(selector, act, ...content) {
  const failure = h("p.bad", { role: "alert", hidden: true });
  let busy = false;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    [busy, failure.hidden] = [true, true];
    try {
      await act(Object.fromEntries(new FormData(event.target)));
    } catch (error) {
      fill(failure, sentence(error.message)).hidden = false;
    }
    busy = false;
  };
  return h(selector, { onsubmit }, content.slice(0, -1), failure, content.at(-1));
}

/** With no `action`, it only shows its content. It stays open if `act` fails. */
export function dialog({ title, action, act, wide }, ...content) {
  const close = () => box.close();
  const box = h(
    "dialog",
    { "aria-label": title, class: wide && "wide", onclose: () => box.remove() },
    form(
      "form.stack",
      async (values) => (await act(values), close()),
      h("h2", title),
      content,
      h(
        "footer.row",
        h("button", { type: "button", onclick: close }, action ? "Cancel" : "Close"),
        action && h("button.primary", action),
      ),
    ),
  );
  document.body.appendChild(box).showModal();
}

export const button = (text, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, text);
