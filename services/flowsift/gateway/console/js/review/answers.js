// The bar of answers below a review.

import { fill, h } from "../dom.js";
import { plural } from "../format.js";
import { classNames, dialog, field } from "../parts/forms.js";
import { notify } from "../parts/notices.js";
import { CLASS_KEYS, showHelp } from "./keys.js";

export class Answers {
  #choices = h("div.row.choices", { role: "group", "aria-label": "Classes" });
  #tools = h("span.row");
  #last = h("span.grow.clip.muted", { role: "status" });
  #note = h("input", {
    "aria-label": "Note",
    "aria-keyshortcuts": "N",
    placeholder: "Note for the next label (N)",
    maxlength: 2_000,
    onkeydown: ({ key }) =>
      ["Enter", "Escape"].includes(key) &&
      this.element.closest("main").focus({ preventScroll: true }),
  });
  #group = null;
  #answered = 0;
  #drawn;
  element = h(
    "section.panel.answers",
    { "aria-label": "Answer" },
    this.#choices,
    h("div.row", this.#note, this.#last, this.#tools),
  );

  constructor(scope, deck) {
    Object.assign(this, { scope, deck });
  }

  draw() {
    const { scope, deck } = this;
    const card = deck.current;
    const suggested = deck.blind ? null : card?.review.suggestion?.label;
    const group = card?.stale ? null : card?.evidence?.group;
    if (this.#group !== group) this.#group = null;
    const state = JSON.stringify([
      card?.review.id,
      suggested,
      group,
      !this.#group,
      deck.blind,
      deck.done.length,
      classNames(scope),
    ]);
    if (state === this.#drawn) return;
    this.#drawn = state;
    const [focused, disabled] = [document.activeElement.id, !card];
    const size = group?.reviews.length ?? 1;
    fill(
      this.#choices,
      classNames(scope)
        .slice(0, CLASS_KEYS.length)
        .map((name, at) =>
          keyed(CLASS_KEYS[at], scope.chip(name), () => this.#label(name), {
            disabled,
            class: name === suggested && "suggested",
          }),
        ),
      keyed(
        "C",
        scope.model.classes.length ? "Other…" : "Name the first class…",
        () => this.#choose(),
        { disabled },
      ),
      h("span.grow"),
      suggested && keyed("A", "Accept", () => this.#label(suggested)),
      keyed("S", "Unsure", () => this.#skip(), { disabled }),
      keyed("U", "Undo", () => this.#undo(), { disabled: !deck.done.length }),
    );
    fill(
      this.#tools,
      size > 1 &&
        keyed("G", `Whole group of ${size}`, () => this.#toggleGroup(group), {
          "aria-pressed": String(!!this.#group),
        }),
      keyed("B", "Blind", () => deck.setBlind(!deck.blind), {
        class: "quiet",
        "aria-pressed": String(deck.blind),
      }),
      keyed("?", "Keys", showHelp, { class: "quiet" }),
    );
    if (focused.startsWith("key-")) document.getElementById(focused)?.focus();
  }

  #label(name) {
    const { review, ends } = this.deck.current;
    const what = this.deck.label(name, this.#note.value, this.#group?.reviews ?? [review.id]);
    if (ends < Date.now())
      notify("Your lease on that flow had run out. Your label counts all the same.");
    this.#report(`Labelled ${what}`, 1);
  }

  #skip() {
    const { id } = this.deck.current.review;
    this.deck.skip();
    this.#report(`Skipped review ${id}`, 1);
  }

  #undo() {
    this.#report(`Took back ${this.deck.undo()}`, -1);
  }

  #report(text, change) {
    this.#answered += change;
    this.#note.value = "";
    fill(this.#last, `${text} · ${plural(this.#answered, "answer")} this sitting`);
  }

  #toggleGroup(group) {
    this.#group = this.#group ? null : group;
    this.draw();
  }

  #choose() {
    const { scope } = this;
    const hint = h("small", { role: "status" }, "Pick a class, or type a new name.");
    const known = (name) =>
      classNames(scope).find((each) => each.toLowerCase() === name.trim().toLowerCase());
    const oninput = ({ target }) =>
      fill(hint, known(target.value) ? "A known class." : "This creates a class.");
    const act = async ({ name }) => {
      const chosen = known(name) ?? (await scope.call("POST", "/classes", { name })).name;
      if (!known(chosen)) await scope.loadModel();
      this.#label(chosen);
    };
    dialog(
      { title: "Label with a class", action: "Label", act },
      field(
        "Class",
        h("input", {
          name: "name",
          list: "classes",
          required: true,
          maxlength: 200,
          autocomplete: "off",
          oninput,
        }),
      ),
      hint,
      h(
        "datalist",
        { id: "classes" },
        classNames(scope).map((value) => h("option", { value })),
      ),
    );
  }
}

function keyed(key, text, onclick, attributes = {}) {
  return h(
    "button",
    { id: `key-${key}`, "aria-keyshortcuts": key, onclick, ...attributes },
    h("kbd", { "aria-hidden": "true" }, key),
    text,
  );
}
