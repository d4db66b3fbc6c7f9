from playwright.sync_api import expect

from flowsift.client.alerts import AlertClient


def shown(page):
    return int(page.locator("[data-review]").get_attribute("data-review"))


def answer(page, key="1"):
    """Presses a key, and returns the review that it answered."""
    review = shown(page)
    page.keyboard.press(key)
    expect(page.locator(f"[data-review='{review}']")).to_have_count(0)
    return review


def stored(client, model):
    return {label.review_id: label.label for label in client.labels(model)}


def test_one_key_labels_one_skips_and_one_undoes(asked, analyst, visit, until):
    client = analyst("first")
    page = visit(client, asked)
    page.keyboard.press("n")
    page.keyboard.type("1 s u: typed, not pressed")
    page.keyboard.press("Enter")
    noted, skipped, slip = answer(page, "2"), answer(page, "s"), answer(page, "1")
    until(lambda: stored(client, asked) == {noted: "scan", slip: "benign"})
    assert [label.note for label in client.labels(asked)] == ["", "1 s u: typed, not pressed"]
    page.keyboard.press("u")
    assert shown(page) == slip
    until(lambda: stored(client, asked) == {noted: "scan"})
    page.keyboard.press("u")
    assert (answer(page, "1"), answer(page, "2")) == (skipped, slip)
    until(lambda: stored(client, asked) == {noted: "scan", skipped: "benign", slip: "scan"})


def test_a_key_held_down_labels_one_flow(asked, analyst, visit, until):
    client = analyst("heavy")
    page = visit(client, asked)
    for _ in range(3):
        page.keyboard.down("1")
    page.keyboard.up("1")
    answer(page, "2")
    until(lambda: "scan" in stored(client, asked).values())
    assert sorted(stored(client, asked).values()) == ["benign", "scan"]


def test_two_analysts_at_once_share_the_queue(deployment, asked, analyst, visit, until):
    pages = {name: visit(analyst(name), asked) for name in ("left", "right")}
    seen = [(answer(page), name) for _ in range(4) for name, page in pages.items()]
    assert len(dict(seen)) == 8
    until(lambda: deployment.gateway.model_status(asked).labels == 8)
    assert {(each.review_id, each.analyst) for each in deployment.gateway.labels(asked)} == set(
        seen
    )
    pages["left"].get_by_role("link", name="Classes").click()
    until(lambda: not list(deployment.gateway.reviews(asked, analyst="left")))


def test_a_whole_group_is_labelled_and_undone(deployment, asked, traffic, analyst, visit, until):
    AlertClient(deployment.gateway, asked).request_reviews(traffic[0].take([20] * 6))
    client = analyst("grouper")
    page = visit(client, asked)
    expect(
        page.get_by_text("Stands for 6 flows from at least 1 host, in 6 reviews")
    ).to_be_visible()
    page.keyboard.press("g")
    answer(page, "2")
    until(lambda: list(stored(client, asked).values()) == ["scan"] * 6)
    assert shown(page) not in stored(client, asked)
    page.keyboard.press("u")
    until(lambda: client.model_status(asked).queue == 18)
    assert not stored(client, asked)


def test_labels_given_offline_outlive_the_tab(asked, analyst, visit, until):
    client = analyst("remote")
    page = visit(client, asked)
    page.context.set_offline(True)
    given = {answer(page, "2"): "scan" for _ in range(3)}
    expect(page.get_by_role("alert")).to_contain_text("keeps 3 answers")
    assert not stored(client, asked)
    context = page.context
    page.close()
    context.set_offline(False)
    context.new_page().goto(f"{client.url}/#/{asked}/classes")
    until(lambda: stored(client, asked) == given)


def test_a_label_survives_the_end_of_the_session(asked, analyst, visit, until):
    client = analyst("late")
    page = visit(client, asked)
    review = shown(page)
    page.context.clear_cookies()
    page.keyboard.press("2")
    expect(page.get_by_role("alert")).to_contain_text("Unsent answers are kept for late")
    page.get_by_label("Token").fill(client.token)
    page.keyboard.press("Enter")
    expect(page.locator("[data-review]")).to_be_visible()
    until(lambda: stored(client, asked) == {review: "scan"})


def test_an_expired_lease_is_told_and_loses_no_label(asked, analyst, tab, until):
    client, colleague, page = analyst("slow"), analyst("quick"), tab()
    page.clock.install()
    page.goto(f"{client.sign_in_link()}#/{asked}/review")
    review = shown(page)
    client.hold(asked, review, 0.01)
    until(lambda: review in [each.id for each in colleague.lease(asked, 20)])
    colleague.label(asked, review, "benign")
    page.clock.fast_forward("06:00")
    expect(page.get_by_text("Your lease on this flow has run out")).to_be_visible()
    answer(page, "2")
    expect(page.get_by_role("log")).to_contain_text("Your label counts all the same")
    until(lambda: client.model_status(asked).labels == 2)
    assert {(e.analyst, e.label) for e in client.labels(asked)} == {
        ("slow", "scan"),
        ("quick", "benign"),
    }


def test_an_answer_that_the_gateway_refuses_is_kept_and_shown(asked, analyst, visit, until):
    client = analyst("refused")
    page = visit(client, asked)
    page.route("**/labels", lambda route: route.fulfill(status=403, body="a proxy"), times=1)
    review = answer(page, "2")
    expect(page.get_by_role("alert")).to_contain_text(f"Not stored: “scan” for review {review}")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("alert")).to_have_text("")
    until(lambda: stored(client, asked) == {review: "scan"})


def test_blind_mode_and_audits_hide_the_models_opinion(deployment, trained, visit):
    gateway = deployment.gateway
    usual = next(
        each for each in gateway.reviews(trained) if each.suggestion and not each.leased_by
    )
    audit = next(gateway.reviews(trained, reason="audit"))
    page = visit(gateway, trained, f"review?id={usual.id}")
    opinions = page.get_by_role("heading", level=2, name="Suggestion").or_(
        page.locator(".suggested")
    )
    expect(page.locator(".verdict")).to_contain_text(usual.suggestion.label)
    expect(page.locator(".effect").first).to_contain_text("pt")
    expect(page.get_by_role("table", name="Flows: similar").get_by_role("row")).to_have_count(6)
    page.keyboard.press("b")
    expect(opinions.or_(page.locator(".effect"))).to_have_count(0)
    page.keyboard.press("b")
    expect(opinions).to_have_count(2)
    page.get_by_role("link", name="Queue").click()
    page.get_by_role("link", name=f"Review {audit.id}", exact=True).click()
    expect(page.get_by_role("heading", name="Usual ranges")).to_be_visible()
    expect(opinions).to_have_count(0)
