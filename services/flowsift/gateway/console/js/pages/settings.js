// A model's settings, as a form made from their schema. Only ops can change them.

import { get } from "../api.js";
import { h } from "../dom.js";
import { heading, muted, panel, tag } from "../parts/blocks.js";
import { button, field, form, select } from "../parts/forms.js";
import { notify } from "../parts/notices.js";

const PRESETS = ["default", "heal", "dietz"];
const REPLAY_ONLY = ["gate", "strategy", "batch_hours"];
const SECTIONS = {
  Selection:
    /^(mode|lane_size|measure|threshold|batch_|pool_|queue_size|(audit|novel|repeat)_share)/,
  "Analysts' time": /^(labels_per|work_|timezone|review_days|adaptive)/,
  "Alerts and SIEM": /alert|siem|signature|gateway_url/,
  Gate: /^(auto_promote|metric|duel|significance|reference)|tolerance/,
  Training: /./,
};

export default async function settings(scope) {
  const { properties } = await get("/settings");
  const { model } = scope;
  const keys = Object.keys(properties).filter((key) => !REPLAY_ONLY.includes(key));
  const sections = Map.groupBy(keys, (key) =>
    Object.keys(SECTIONS).find((name) => SECTIONS[name].test(key)),
  );
  const apply = async (body) => {
    await scope.call("PATCH", "/settings", body);
    notify("Saved. The services follow within a second.");
    scope.reload();
  };
  const save = ({ preset, ...texts }) => {
    const changed = keys.filter((key) => texts[key].trim() !== String(model.settings[key] ?? ""));
    const typed = (key, text) => (text === "" && properties[key].anyOf ? null : text);
    return apply({
      preset,
      set: Object.fromEntries(changed.map((key) => [key, typed(key, texts[key].trim())])),
    });
  };
  const disabled = !scope.isOps;
  const one = (key) => {
    const reset = button("Reset", () => apply({ unset: [key] }), {
      class: "plain",
      disabled,
      "aria-label": `Reset ${key}`,
    });
    return h(
      "div.setting",
      field(
        h("code", key),
        control(key, properties[key], model.settings[key], disabled),
        properties[key].description?.replaceAll("`", ""),
      ),
      key in model.overrides && h("span.row", tag("changed", "accent"), reset),
    );
  };
  return form(
    "form.stack",
    save,
    heading(
      "Settings",
      disabled && muted("Only ops can change them."),
      h("label.row", "Preset", select({ name: "preset", disabled }, PRESETS, model.preset)),
      h("button.primary", { id: "save", disabled }, "Save"),
    ),
    Object.keys(SECTIONS)
      .filter((name) => sections.has(name))
      .map((name) => panel(name, null, h("div.fields", sections.get(name).map(one)))),
  );
}

function control(name, schema, value, disabled) {
  const { type, enum: choices } = schema.anyOf?.[0] ?? schema;
  const [attributes, text] = [{ name, id: name, disabled }, String(value ?? "")];
  if (type === "boolean")
    return select(
      attributes,
      [
        ["true", "on"],
        ["false", "off"],
      ],
      text,
    );
  if (choices) return select(attributes, choices, text);
  const numeric = ["number", "integer"].includes(type) && {
    type: "number",
    step: type === "integer" ? 1 : "any",
  };
  return h("input", {
    ...attributes,
    ...numeric,
    value: text,
    placeholder: "not set",
    autocomplete: "off",
  });
}
