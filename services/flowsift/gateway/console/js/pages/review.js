// One flow at a time.

import { fill, h } from "../dom.js";
import { percent, plural, sentence } from "../format.js";
import { command, empty, muted, panel, scrolling } from "../parts/blocks.js";
import { context, values } from "../parts/flow.js";
import { notify } from "../parts/notices.js";
import { Answers } from "../review/answers.js";
import { ofHost, similar } from "../review/company.js";
import { Deck } from "../review/deck.js";
import { listen } from "../review/keys.js";
import { profile, reasons, suggestion } from "../review/opinion.js";
import { subject } from "../review/subject.js";

const BLIND = "flowsift.blind";

export default async function review(scope) {
  const deck = new Deck(scope, localStorage.getItem(BLIND) === "true");
  const answers = new Answers(scope, deck);
  const [top, middle] = [h("div"), h("div.grow")];
  const lapsed = h(
    "p.banner",
    { role: "status" },
    "Your lease on this flow has run out, so a colleague may get it too. Your answer still counts.",
  );
  const spoken = h("p.unseen", { role: "status" });
  const page = h("div.review", top, lapsed, middle, answers.element, spoken);
  let drawn = [];
  let status;

  function draw() {
    const card = deck.current;
    if (card) status = null;
    lapsed.hidden = !card || card.ends > Date.now();
    answers.draw();
    const state = [
      card,
      card?.evidence,
      card?.failure,
      deck.blind,
      card ? null : idleState(deck, status),
    ];
    if (state.every((part, at) => part === drawn[at])) return;
    const moved = card !== drawn[0];
    drawn = state;
    localStorage.setItem(BLIND, deck.blind);
    fill(top, card ? subject(scope, card, deck.blind) : h("h1.unseen", "Review"));
    fill(
      middle,
      card ? evidence(scope, card, deck.blind) : IDLE[state.at(-1)](scope, deck, status),
    );
    if (moved) {
      fill(
        spoken,
        card ? announcement(top, deck.blind ? null : card.review.suggestion) : "No review is left.",
      );
      scrollTo(0, 0);
    }
  }

  async function refresh() {
    // Somebody who has walked away must not go on holding reviews.
    if (!(deck.current?.ends < Date.now())) await deck.fill();
    if (!deck.current && !deck.trouble) status = await scope.get("/status");
    draw();
  }

  if (scope.parameters.id) {
    await deck.open(scope.parameters.id).catch((error) => notify(sentence(error.message)));
    history.replaceState(null, "", scope.link("review"));
  }
  await refresh();
  deck.addEventListener("change", draw);
  listen(page, scope.signal);
  scope.every(2, refresh);
  scope.every(10, () => scope.loadModel().then(draw));
  return page;
}

function evidence(scope, card, blindMode) {
  const { flow, suggestion: suggested } = card.review;
  const blind = blindMode || card.review.blind;
  const features = panel(
    "Features",
    blind && "blind: the model's opinion is hidden",
    scrolling("Features", [values(flow), context(flow)], "div.scroll.features"),
  );
  const company = h("div.stack", !blind && similar(scope, card), ofHost(scope, card));
  if (blind || !suggested) {
    const first =
      !blind &&
      panel(
        "No model yet",
        null,
        muted(
          "The first is trained once two classes are labelled. Until then, flows far from each other are asked.",
        ),
      );
    return h("div.evidence.blind", h("div.stack", first, features, profile(scope, card)), company);
  }
  return h(
    "div.evidence",
    h("div.stack", suggestion(scope, card), features),
    reasons(scope, card),
    company,
  );
}

function announcement(top, suggested) {
  const opinion = suggested
    ? ` Suggested: ${suggested.label}, ${percent(suggested.probabilities[suggested.label])}.`
    : "";
  return `Next: ${top.querySelector("h1").textContent.replace(" → ", "")}.${opinion}`;
}

function idleState(deck, status) {
  if (deck.trouble) return "offline";
  if (deck.outOfBudget) return "budget";
  if (!status) return "loading";
  if (status.queue) return "taken";
  return status.flows_seen ? "done" : "silent";
}

const IDLE = {
  loading: () => empty("Looking for the next review…"),
  offline: (_, deck) =>
    empty(
      "No more reviews can be fetched",
      sentence(deck.trouble),
      "This page goes on when it can.",
    ),
  budget: (scope) =>
    empty(
      "The time budget is spent for now",
      "More reviews are handed out as it allows.",
      h("p", h("a", { href: scope.link("queue") }, "Browse the queue")),
    ),
  taken: (scope, _, status) =>
    empty(
      "Nothing is left for you",
      `Still waiting: ${plural(status.queue, "review")} that you skipped, or that a colleague holds.`,
      h("p", h("a", { href: scope.link("queue") }, "Browse the queue")),
    ),
  done: (scope) =>
    empty(
      "All reviewed",
      "New reviews appear here as traffic comes in. To keep it coming:",
      command(`flowsift probe FILE --model ${scope.name} --follow`),
    ),
  silent: (scope) =>
    empty(
      "No traffic yet",
      "Send this model some flows, and the few that teach it most appear here.",
      command(`flowsift probe FILE --model ${scope.name} --follow`),
    ),
};
