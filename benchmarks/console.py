"""The console in Chromium against a real `flowsift up`, with a long queue and many labels.

python benchmarks/console.py [--labels N] [--reviews N] [--loads N] [--presses N] [--home DIR]

Times are taken inside the page, up to the frame after the content is in the document.
"""

import argparse
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from console_fill import fill
from playwright.sync_api import Page, sync_playwright

from flowsift.cli.connection import Connection
from flowsift.cli.supervisor import running
from flowsift.client import GatewayClient
from flowsift.demo import synthetic
from flowsift.settings.service import load
from flowsift.store.database import Store

MODEL = "bench"
PAGES = ["review", "queue", "labels", "alerts", "overview", "history", "classes", "settings"]
SEARCHES = [
    "queue?address=10.0.0.7",
    "queue?address=10.9.0.0/16&label=scan",
    "queue?port=3389&reason=novel",
    "labels?address=10.0.0.7",
    "labels?address=10.17.0.0/16",
    "labels?port=40000",
    "labels?label=dns+tunnel&analyst=analyst-3",
    "labels?analyst=nobody",
    "labels?reason=import&address=10.0.3.7",
    # Each filter matches many flows, and together they match none.
    "labels?port=53&label=scan",
    "labels?address=10.0.0.7&port=8443&label=benign",
]
# The review page counts as shown only with its evidence.
WATCH = """
const painted = (done) => requestAnimationFrame(() => setTimeout(() => done(performance.now())));
window.once = (test) => new Promise((done) => {
  const watcher = new MutationObserver(() => test() && (watcher.disconnect(), painted(done)));
  watcher.observe(document, {subtree: true, childList: true, attributes: true});
});
window.whole = () => document.querySelector("main[aria-busy=false] h1")
  && (!document.querySelector(".review") || document.querySelector(".influence"));
window.shown = once(whole);
addEventListener("keydown", ({timeStamp}) => {
  const flow = () => document.querySelector("[data-review]")?.dataset.review, before = flow();
  window.pressed = once(() => flow() && flow() !== before && whole()).then((at) => at - timeStamp);
}, true);
"""


@contextmanager
def services(home: Path, labels: int, reviews: int) -> Iterator[GatewayClient]:
    os.environ["FLOWSIFT_HOME"] = str(home)
    settings = load(gateway_port=0, inference_port=0, registry_port=0)
    with running(settings, threading.Event(), home / "services.log"):
        gateway = Connection().gateway()
        if not list(gateway.models()):
            print("training a champion, and filling the store", file=sys.stderr)
            flows, truth = synthetic.traffic(0)
            gateway.ensure_model(MODEL, flows.schema)
            gateway.configure(MODEL, {"round_labels": 10**9, "queue_size": 10**6})
            gateway.add_class(MODEL, "benign", benign=True)
            gateway.import_flows(MODEL, flows.take(slice(2_000)), truth.take(slice(2_000)))
            gateway.train(MODEL)
            fill(Store(settings.database), MODEL, labels, reviews)
        yield gateway


def open_page(page: Page, url: str) -> float:
    """A full load, scripts and sign-in check included: slower than following a link."""
    page.goto("about:blank")
    page.goto(url)
    shown = page.evaluate("shown")
    assert not page.get_by_text("This page cannot be shown").count(), url
    return shown


def press(page: Page, pause: float) -> float:
    time.sleep(pause)
    page.keyboard.press("1")
    return page.evaluate("pressed")


def row(name: str, times: list[float]) -> None:
    median, p95 = np.percentile(times, [50, 95])
    print(f"| {name} | {len(times)} | {median:.0f} | {p95:.0f} |", flush=True)


def measure(gateway: GatewayClient, page: Page, loads: int, presses: int) -> None:
    page.add_init_script(WATCH)
    page.goto(gateway.sign_in_link())
    first = page.evaluate("shown")
    before = gateway.model_status(MODEL)
    print(f"{before.queue:,} reviews waiting, {before.labels + before.reference:,} labels\n")
    print("| what | times | median ms | p95 ms |\n|---|---:|---:|---:|")
    row("first review after the gateway starts", [first])
    row("key press to next flow, 4 a second", [press(page, 0.25) for _ in range(presses)])
    page.goto(f"{gateway.url}/#/{MODEL}/labels")
    page.get_by_role("table", name="Labels").wait_for()
    assert gateway.model_status(MODEL).labels == before.labels + presses, "labels were lost"
    for name in PAGES + SEARCHES:
        count = loads if name in PAGES else max(loads // 4, 1)
        row(f"`{name}`", [open_page(page, f"{gateway.url}/#/{MODEL}/{name}") for _ in range(count)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=1_000_000)
    parser.add_argument("--reviews", type=int, default=100_000)
    parser.add_argument("--loads", type=int, default=20)
    parser.add_argument("--presses", type=int, default=100)
    parser.add_argument("--home", type=Path, help="keeps the filled store for another run")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        home = given.home or Path(scratch)
        home.mkdir(exist_ok=True)
        with services(home, given.labels, given.reviews) as gateway:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            measure(gateway, page, given.loads, given.presses)


if __name__ == "__main__":
    main()
