// Short messages that screen readers announce, and that go away by themselves.

import { h } from "../dom.js";

const SHOWN_MS = 8_000;
const MAX_SHOWN = 3;

export function notify(text) {
  const log = document.getElementById("notices");
  const notice = log.appendChild(h("p", text));
  if (log.children.length > MAX_SHOWN) log.firstChild.remove();
  setTimeout(() => notice.remove(), SHOWN_MS);
}
