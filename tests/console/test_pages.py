import csv
import io

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from flowsift.client.alerts import AlertClient
from flowsift.flows.records import from_records

PAGES = ["Review", "Queue", "Labels", "Alerts", "Overview", "History", "Classes", "Settings"]
MARKUP = "<img src=x class=planted>\"'</td>&amp;"


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.locator("nav [aria-current]")).to_have_text(name)
    expect(page.locator("main[aria-busy=false]")).to_be_visible()
    expect(page.get_by_text("This page cannot be shown")).to_have_count(0)


def submit(page, action, **fields):
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        control = dialog.locator(f"[name={name}]")
        is_list = control.evaluate("element => element.matches('select')")
        control.select_option(label=value) if is_list else control.fill(value)
    dialog.get_by_role("button", name=action).click()
    expect(dialog).to_have_count(0)


def test_the_queue_is_searched_labelled_at_once_and_corrected(deployment, asked, visit):
    gateway = deployment.gateway
    count = len(list(gateway.reviews(asked, port=443)))
    assert 1 < count < 12
    page = visit(gateway, asked, "queue")
    rows = page.locator("tbody tr")
    page.get_by_label("Address or range").fill("192.0.2.0/24")
    page.get_by_label("Port", exact=True).fill("443")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(count)
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name=f"Label {count} selected").click()
    submit(page, "Label", label="benign", note="web")
    expect(page.get_by_text("No waiting review matches")).to_be_visible()
    go(page, "Labels")
    rows.first.get_by_role("button", name="Correct").click()
    submit(page, "Save", label="scan")
    expect(rows.first).to_contain_text("scan")
    page.get_by_role("search").get_by_label("Class").select_option("scan")
    page.get_by_role("button", name="Search").click()
    expect(rows).to_have_count(1)
    page.get_by_role("button", name="Withdraw").click()
    submit(page, "Withdraw")
    assert [each.label for each in gateway.labels(asked)] == ["benign"] * (count - 1)


def test_classes_are_created_renamed_and_merged(deployment, asked, analyst, visit):
    client = analyst("curator")
    client.label(asked, next(client.reviews(asked)).id, "scan")
    page = visit(client, asked, "classes")
    page.get_by_role("button", name="New class").click()
    submit(page, "Create", name="probe")
    page.get_by_role("button", name="Rename probe").click()
    page.get_by_label("Name", exact=True).fill("benign")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("merge the two instead")
    submit(page, "Rename", name="recon")
    expect(page.get_by_role("button", name="Merge recon")).to_be_visible()
    page.get_by_role("button", name="Merge scan").click()
    submit(page, "Merge", into="recon")
    expect(page.locator("tbody .class")).to_have_text(["benign", "recon"])
    expect(page.get_by_label("recon is benign")).to_be_disabled()
    assert [each.label for each in client.labels(asked)] == ["recon"]


def test_ops_change_settings_and_analysts_cannot(deployment, asked, analyst, visit):
    page = visit(deployment.gateway, asked, "settings")
    page.locator("#threshold").fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_text('The setting "threshold" cannot be')).to_be_visible()
    page.locator("#threshold").fill("0.7")
    page.locator("#mode").select_option("stream")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Reset round_labels").wait_for()
    expect(page.get_by_role("button", name="Reset mode")).to_be_visible()
    wanted = {"round_labels": 10**9, "threshold": 0.7, "mode": "stream"}
    assert deployment.gateway.model(asked).overrides == wanted
    expect(visit(analyst("reader"), asked, "settings").locator("#mode")).to_be_disabled()


def test_an_alert_is_marked_false_and_its_like_suppressed(deployment, trained, visit, until):
    alerts = AlertClient(deployment.gateway, trained)
    alert = until(lambda: next(alerts.groups(), None))
    page = visit(deployment.gateway, trained, f"alerts?alert={alert.id}")
    page.get_by_role("button", name="False alert").click()
    expect(page.locator("td .tag")).to_have_text("false")
    assert next(deployment.gateway.labels(trained, reason="alert")).label == "benign"
    page.get_by_role("button", name="Suppress alert").click()
    submit(page, "Suppress", destination="", note="our scanner")
    (rule,) = alerts.suppressions()
    assert (rule.source, rule.destination) == (alert.flow.endpoints.source, None)
    page.get_by_role("button", name="Lift suppression").click()
    expect(page.get_by_text("our scanner")).to_have_count(0)
    assert not list(alerts.suppressions())


def test_markup_and_formulas_stay_text(deployment, model, analyst, visit):
    gateway, client = deployment.gateway, analyst(MARKUP)
    flows = from_records(
        [{MARKUP: MARKUP, "size": size} for size in (1, 1e3, 1e6)],
        [{"src_ip": MARKUP, "dst_ip": "=1+1", "time": MARKUP}] * 3,
    )
    gateway.ensure_model(model, flows.schema)
    gateway.configure(model, {"siem_link": "https://siem.example/find?q=ip:{source}&n={nothing}"})
    for name in (MARKUP, "@SUM(A1)"):
        gateway.add_class(model, name)
    AlertClient(gateway, model).request_reviews(flows)
    for review, name in zip(client.lease(model, 2), (MARKUP, "@SUM(A1)"), strict=True):
        client.label(model, review.id, name, MARKUP)
    page = visit(gateway, model)
    expect(page.get_by_role("table", name="Flows: similar")).to_contain_text(MARKUP)
    link = httpx.URL(page.get_by_role("link", name="Open in SIEM").get_attribute("href"))
    assert dict(link.params) == {"q": "ip:_img_src=x_class=planted____/td__amp_", "n": "{nothing}"}
    for name in ("Review", "Queue", "Overview", "Classes", "Alerts", "Labels"):
        go(page, name)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator(".planted")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export all as CSV").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text())))
    assert [(row["dst_ip"], row["label"]) for row in rows] == [
        ("'=1+1", MARKUP),
        ("'=1+1", "'@SUM(A1)"),
    ]


def test_the_policy_and_the_cookie_guard_the_session(deployment, asked, visit):
    page = visit(deployment.gateway, asked, "classes")
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"] in ("Lax", "Strict")) == (True, True)
    assert page.evaluate("document.cookie") == ""
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    policy = httpx.get(deployment.gateway.url).headers["content-security-policy"]
    assert {"default-src 'none'", "script-src 'self'"} <= set(policy.split("; "))
    # The same gateway under its other name is another origin.
    own, address = deployment.gateway.url, f"/api/v1/models/{asked}/pause"
    session = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    for origin, status in ((own.replace("127.0.0.1", "localhost"), 403), ("", 403), (own, 200)):
        assert httpx.post(own + address, headers=session | {"Origin": origin}).status_code == status


def test_a_spent_link_leads_to_the_sign_in_page(deployment, tab):
    link, page = deployment.gateway.sign_in_link(), tab()
    httpx.get(link)
    page.goto(link)
    expect(page.get_by_role("alert")).to_have_text("That sign-in link is used or expired.")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_page_passes_axe_fits_1280_and_stays_local(deployment, trained, visit, theme):
    usual = next(e for e in deployment.gateway.reviews(trained) if e.suggestion and not e.leased_by)
    page, asked_for = visit(deployment.gateway, trained, f"review?id={usual.id}"), []
    page.on("request", lambda request: asked_for.append(request.url))
    page.emulate_media(color_scheme=theme)
    expect(page.locator(".effect").first).to_be_visible()
    # The themes differ only in colours.
    options = {"runOnly": ["color-contrast"]} if theme == "dark" else {}
    for name in PAGES:
        if name != "Review":
            go(page, name)
        found = Axe().run(page, options=options | {"resultTypes": ["violations"]})
        assert not found.violations_count, f"{name}: {found.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280, name
    assert {url.partition("/api/")[0].partition("/console/")[0] for url in asked_for} == {
        deployment.gateway.url
    }
