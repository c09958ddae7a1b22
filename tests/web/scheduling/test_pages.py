from playwright.sync_api import expect

from tests.support.browser import chromium, log_in, watched_page


def test_an_assets_page_draws_both_of_its_graphs(lite):
    [orders] = lite.get("assets", name_pattern="orders")["assets"]
    with chromium() as browser, watched_page(browser, lite.url) as page:
        log_in(page, lite.password, then=f"/assets/{orders['id']}")
        nodes = page.locator(".react-flow__node")
        for label in ("load_orders", "exports", "report"):
            expect(nodes.filter(has_text=label).first).to_be_visible()
        page.get_by_text("Task Dependencies").click()
        expect(nodes.filter(has_text="tell").first).to_be_visible()
