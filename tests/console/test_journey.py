from playwright.sync_api import expect


def test_from_an_empty_system_to_a_promotion_and_back(new_deployment, tab, traffic, until):
    flows, truth = traffic
    ports = flows.context["src_port"].tolist()[:1_000]
    sources = flows.context["src_ip"].tolist()[:1_000]
    keys = [f"{source}:{port}" for source, port in zip(sources, ports, strict=True)]
    answers = dict(zip(keys, truth.tolist(), strict=False))
    with new_deployment().running() as system:
        gateway, page = system.gateway, tab()
        page.goto(gateway.url)
        page.get_by_label("Token").fill("fs_wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("unknown, revoked or expired")
        page.get_by_label("Token").fill(system.token)
        page.keyboard.press("Enter")
        expect(page.get_by_text("flowsift probe conn.log")).to_be_visible()

        gateway.ensure_model("edge", flows.schema)
        gateway.configure("edge", {"batch_seconds": 0.3, "round_labels": 20, "round_seconds": 0})
        expect(page.get_by_text("No traffic yet")).to_be_visible()
        system.inference.predict("edge", flows.take(slice(1_000)))
        expect(page.get_by_text("No model yet")).to_be_visible()

        def answered_until_champion():
            subject = page.locator("[data-review]")
            if subject.count():
                review, title = subject.get_attribute("data-review"), subject.locator("h1")
                name = answers[title.inner_text().split()[0]]
                page.keyboard.press("c")
                page.keyboard.type(name)
                page.keyboard.press("Enter")
                expect(page.locator(f"dialog, [data-review='{review}']")).to_have_count(0)
            return gateway.model_status("edge").champion

        first = until(answered_until_champion, 180)
        page.get_by_role("link", name="History").click()
        expect(page.get_by_role("table", name="Changes of champion")).to_contain_text(
            "won at the gate"
        )

        gateway.configure("edge", {"round_labels": 10**9})
        page.get_by_role("button", name="Pause promotion").click()
        expect(page.get_by_text("Paused by ops")).to_be_visible()
        gateway.import_flows(
            "edge", flows.take(slice(2_000, 2_600)), truth.take(slice(2_000, 2_600))
        )
        first = gateway.model_status("edge").champion
        page.get_by_role("button", name="Train now").click()
        expect(page.get_by_role("table", name="Recall by class")).to_be_visible(timeout=90_000)
        expect(page.get_by_role("group", name="Confusion matrix")).to_contain_text("scan")
        second = next(gateway.versions("edge")).version
        link = page.get_by_role("link", name="Open in MLflow").get_attribute("href")
        assert link.endswith(f"/#/models/edge/versions/{second}")
        for action, champion in (("Promote", second), ("Roll back", first)):
            page.get_by_role("button", name=f"{action}…").click()
            page.get_by_role("dialog").get_by_role("button", name=action).click()
            expect(page.get_by_text(f"Version {champion} is the champion")).to_be_visible()
            assert gateway.model_status("edge").champion == champion
        page.get_by_role("button", name="Resume promotion").click()
        until(lambda: not gateway.model_status("edge").paused)

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
