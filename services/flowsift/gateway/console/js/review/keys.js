// The review page's single-key shortcuts.

import { h } from "../dom.js";
import { dialog } from "../parts/forms.js";

export const CLASS_KEYS = [..."1234567890"];
const SWITCH = "flowsift.keys";
const HELP = [
  ["1 … 0", "Label with that class"],
  ["A", "Accept the suggestion"],
  ["C", "Choose any class by name, or create one"],
  ["S", "Skip as unsure: colleagues still get it"],
  ["U", "Undo the last answer"],
  ["G", "Let the next label cover the whole group"],
  ["N", "Write a note; Enter or Esc leaves the field"],
  ["B", "Blind mode: hide the model's opinion"],
  ["?", "This list"],
];

/** A key presses the button under `root` that declares it, so the two cannot drift apart. */
export function listen(root, signal) {
  const press = (event) => {
    // A key held down must not label flow after flow.
    const meant = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    const busy = event.target.closest("input, select") || document.querySelector("dialog[open]");
    if (!meant || busy || localStorage.getItem(SWITCH) === "off") return;
    // By position too, for layouts whose digits need Shift.
    const keys = [event.key.toUpperCase(), event.code.match(/^Digit(\d)$/)?.[1]];
    const controls = [...root.querySelectorAll("[aria-keyshortcuts]")];
    const control = keys
      .map((key) => controls.find((c) => c.getAttribute("aria-keyshortcuts") === key))
      .find(Boolean);
    if (!control) return;
    event.preventDefault();
    if (control.matches("input")) control.focus();
    else control.click();
  };
  addEventListener("keydown", press, { signal });
}

export function showHelp() {
  const onchange = ({ target }) => localStorage.setItem(SWITCH, target.checked ? "on" : "off");
  dialog(
    { title: "Keys" },
    h(
      "dl.keys",
      HELP.map(([key, what]) => [h("dt", h("kbd", key)), h("dd", what)]),
    ),
    h(
      "label.row",
      h("input", { type: "checkbox", checked: localStorage.getItem(SWITCH) !== "off", onchange }),
      "Use single-key shortcuts",
    ),
  );
}
