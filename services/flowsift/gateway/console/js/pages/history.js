// Every candidate and what the gate said of it. Ops promote, roll back, pause and resume here.

import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, percent, sentence, whole } from "../format.js";
import { candidate, outcome } from "../history/candidate.js";
import { command, empty, heading, muted, panel, table } from "../parts/blocks.js";
import { button, dialog } from "../parts/forms.js";
import { notify } from "../parts/notices.js";
import { pager } from "../parts/search.js";

const PAGE_SIZE = 15;
const MOVES = {
  gate: "won at the gate",
  promote: "promoted",
  rollback: "rolled back",
  outside: "moved in MLflow",
};

export default async function history(scope) {
  const [versions, moves, all] = await Promise.all([
    scope.get("/versions", { limit: PAGE_SIZE, after: scope.parameters.after }),
    scope.get("/moves", { limit: 10 }),
    get("/status"),
  ]);
  const status = all.models.find((model) => model.name === scope.name);
  const shown =
    versions.items.find((each) => each.version === Number(scope.parameters.version)) ??
    versions.items[0];
  const state = ({ items: [newest] }, { champion, paused }) =>
    `${newest?.version} ${newest?.reason} ${champion} ${paused}`;
  scope.every(3, async () => {
    const fresh = await Promise.all([
      scope.get("/versions", { limit: 1, after: scope.parameters.after }),
      scope.get("/status"),
    ]);
    if (state(...fresh) !== state(versions, status) && !document.querySelector("dialog"))
      scope.reload();
  });
  const link = ({ version }) =>
    h(
      "a",
      {
        id: `version-${version}`,
        href: scope.link("history", { ...scope.parameters, version }),
        "aria-current": version === shown.version && "true",
      },
      `v${version}`,
    );
  const promote =
    scope.isOps &&
    shown &&
    !shown.champion &&
    confirmed(
      scope,
      "Promote",
      "/promote",
      { version: shown.version },
      `Version ${shown.version} then serves all traffic, whatever the gate said.`,
    );
  return h(
    "div.stack",
    heading("Deployment history", scope.isOps && controls(scope, status)),
    status.paused &&
      h(
        "p.banner",
        `Automatic promotion is off, so winners wait for ops. ${sentence(status.paused)}`,
      ),
    !shown
      ? empty(
          "No candidate yet",
          "A round starts by itself once two classes have labels. To start from labelled flows:",
          command(
            `flowsift import FILE --model ${scope.name}\nflowsift train --model ${scope.name}`,
          ),
        )
      : h(
          "div.split",
          h(
            "div.stack",
            panel(
              "Candidates",
              null,
              table(
                "Candidates",
                [
                  ["Version", link],
                  ["Outcome", outcome],
                  ["Labels", (each) => whole(each.labels), "number"],
                  ["Accuracy", (each) => percent(each.accuracy, 1), "number"],
                ],
                versions.items,
              ),
            ),
            (versions.next || scope.parameters.after) && pager(scope, "history", versions.next),
            moves.items.length > 0 &&
              panel(
                "Changes of champion",
                null,
                table(
                  "Changes of champion",
                  [
                    ["To", (move) => (move.version ? `v${move.version}` : "none")],
                    ["How", (move) => MOVES[move.kind]],
                    ["By", (move) => h("bdi", move.actor)],
                    ["When", (move) => ago(move.at), "number"],
                  ],
                  moves.items,
                ),
              ),
          ),
          candidate(scope, shown, scope.isOps && all.mlflow, promote),
        ),
  );
}

function controls(scope, status) {
  const post = (path) => scope.call("POST", path).then(scope.reload);
  const train = async () => {
    let round = await scope.call("POST", "/rounds");
    notify("A round has started.");
    while (round.state === "requested") {
      await new Promise((wake) => setTimeout(wake, 1_000));
      round = await scope.get(`/rounds/${round.id}`);
    }
    notify(sentence(round.error ?? `version ${round.version.version}: ${round.version.reason}`));
  };
  return [
    button("Train now", train, { id: "train" }),
    button(
      status.paused ? "Resume promotion" : "Pause promotion",
      () => post(status.paused ? "/resume" : "/pause"),
      { id: "pause" },
    ),
    status.champion &&
      confirmed(
        scope,
        "Roll back",
        "/rollback",
        {},
        `The champion before version ${status.champion} serves again, and automatic promotion pauses until you resume it.`,
      ),
  ];
}

function confirmed(scope, action, path, body, consequence) {
  const act = async () => {
    const move = await scope.call("POST", path, body);
    notify(`Version ${move.version} is the champion.`);
    scope.reload();
  };
  return button(`${action}…`, () =>
    dialog({ title: `${action}?`, action, act }, muted(consequence)),
  );
}
