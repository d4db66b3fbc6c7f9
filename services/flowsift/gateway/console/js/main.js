// Signs in, and shows the page that the address names: #/MODEL/PAGE?PARAMETERS.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { Frame } from "./frame.js";
import { Outbox } from "./outbox.js";
import { signIn } from "./pages/signin.js";
import { welcome } from "./pages/welcome.js";
import { empty } from "./parts/blocks.js";
import { notify } from "./parts/notices.js";
import { Scope } from "./scope.js";

const PAGES = ["review", "queue", "labels", "alerts", "overview", "history", "classes", "settings"];
const app = document.getElementById("app");
let visit = new AbortController();

addEventListener("unhandledrejection", ({ reason }) => notify(sentence(reason.message)));
start();

async function start() {
  let me, models;
  try {
    [me, models] = await Promise.all([get("/me"), get("/models", { limit: 1_000 })]);
  } catch (error) {
    return fill(app, signIn(error.status === 401 ? null : sentence(error.message)));
  }
  if (location.search) history.replaceState(null, "", `/${location.hash}`);
  const outbox = new Outbox(me.name);
  const names = models.items.map((model) => model.name);
  const frame = new Frame(me, outbox, PAGES, names);
  const show = () => navigate(frame, names, { me, outbox, reload: show });
  const signedOut = () => {
    for (const part of [visit, frame]) part.abort();
    removeEventListener("hashchange", show);
    const kept = outbox.pending.length ? ` Unsent answers are kept for ${me.name}.` : "";
    fill(app, signIn(`Your session has ended.${kept}`));
  };
  addEventListener("signedout", signedOut, { once: true });
  addEventListener("hashchange", show);
  fill(app, frame.element);
  outbox.send();
  show();
}

async function navigate(frame, names, session) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const address = new URL(location.hash.slice(1).replace(/^\/*/, "/"), location.origin);
  const [, named, asked] = address.pathname.split("/");
  const last = localStorage.getItem("flowsift.model");
  const name = named || (names.includes(last) ? last : names[0]);
  const page = PAGES.includes(asked) ? asked : PAGES[0];
  const parameters = Object.fromEntries(address.searchParams);
  const scope = new Scope({ ...session, name, parameters, signal });
  frame.point(scope, page);
  const content = name ? await render(scope, page) : welcome(scope);
  if (!signal.aborted) frame.show(content);
}

async function render(scope, page) {
  try {
    const [module] = await Promise.all([import(`./pages/${page}.js`), scope.loadModel()]);
    localStorage.setItem("flowsift.model", scope.name);
    return await module.default(scope);
  } catch (error) {
    if (error.status === undefined) reportError(error);
    const again = h("button", { onclick: () => location.reload() }, "Try again");
    return [
      h("h1.unseen", "Error"),
      empty("This page cannot be shown", sentence(error.message), h("p", again)),
    ];
  }
}
