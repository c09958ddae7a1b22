"""The UI's Admin pages, in a real browser."""

import json

from playwright.sync_api import expect

from tests.support.browser import chromium, log_in, watched_page


def test_the_admin_pages_work(lite, cli, tmp_path):
    with chromium() as browser, watched_page(browser, lite.url) as page:
        log_in(page, lite.password, "/variables")
        use_variables(page, cli, tmp_path)
        use_connections(page, cli, tmp_path)
        use_pools(page, lite)
        for path, text in {
            "/providers": "apache-airflow-providers-standard",
            "/plugins": "shop.py",
            "/configs": "max_active_runs_per_dag",
            "/jobs": "SchedulerJob",
        }.items():
            page.goto(path)
            expect(page.get_by_text(text).first).to_be_visible()
            page.screenshot(path=tmp_path / f"{path[1:]}.png")


def fill(page, **fields):
    for label, value in fields.items():
        page.get_by_role("dialog").get_by_label(label.replace("_", " ")).first.fill(value)


def press(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name).last.click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def use_variables(page, cli, folder):
    page.get_by_role("button", name="Add Variable").click()
    fill(page, Key="ui_token", Value="t0ken")
    press(page, "Save")
    row = page.get_by_role("row").filter(has_text="ui_token")
    expect(row).to_contain_text("***")

    row.get_by_role("button", name="Edit").click()
    fill(page, Description="from the page")
    press(page, "Save")
    expect(row).to_contain_text("from the page")
    assert cli("variables", "get", "ui_token", "--reveal").stdout == "t0ken\n"

    (folder / "upload.json").write_text(json.dumps({"ui_uploaded": {"n": 1}}))
    page.get_by_role("button", name="Import Variables").click()
    page.locator("input[type=file]").set_input_files(folder / "upload.json")
    press(page, "Import")
    expect(page.get_by_role("row").filter(has_text="ui_uploaded")).to_be_visible()

    row.get_by_role("button", name="Delete").click()
    press(page, "Delete")
    expect(row).to_have_count(0)
    delete_ticked(page, "ui_uploaded")


def delete_ticked(page, text):
    row = page.get_by_role("row").filter(has_text=text)
    row.locator("label").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    press(page, "Yes, Delete")
    expect(row).to_have_count(0)


def use_connections(page, cli, folder):
    page.goto("/connections")
    page.get_by_role("button", name="Add Connection").click()
    fill(page, Connection_ID="ui_files")
    page.get_by_role("combobox", name="Connection Type").fill("File")
    page.get_by_role("option", name="File (path)").click()
    page.locator("#element_path").fill(str(folder))
    page.screenshot(path=folder / "form.png")
    press(page, "Save")
    assert json.loads(cli.json("connections", "get", "ui_files")["extra"]) == {"path": str(folder)}

    row = page.get_by_role("row").filter(has_text="ui_files")
    row.get_by_role("button", name="Test").click()
    expect(page.get_by_text("is existing")).to_be_visible()
    page.screenshot(path=folder / "connections.png")
    row.get_by_role("button", name="Edit").click()
    page.locator("#element_path").fill(str(folder / "other"))
    press(page, "Save")
    assert "other" in cli.json("connections", "get", "ui_files")["extra"]
    row.get_by_role("button", name="Delete").click()
    press(page, "Delete")
    expect(row).to_have_count(0)

    cli("connections", "set", "ui_ticked", "--type", "generic")
    page.reload()
    delete_ticked(page, "ui_ticked")


def use_pools(page, lite):
    page.goto("/pools")
    page.get_by_role("button", name="Add Pool").click()
    fill(page, Name="ui_pool", Slots="5")
    press(page, "Save")
    expect(page.get_by_text("ui_pool").first).to_be_visible()
    assert lite.get("pools/ui_pool")["slots"] == 5
    page.goto("/pools?name_pattern=ui_pool")
    page.get_by_role("button", name="Delete Pool").click()
    press(page, "Delete")
    assert lite.get("pools", pool_name_pattern="ui_pool")["total_entries"] == 0

    page.goto("/pools?name_pattern=default_pool")
    page.get_by_role("button", name="Edit Pool").first.click()
    fill(page, Slots="127")
    press(page, "Save")
    assert lite.get("pools/default_pool")["slots"] == 127
    lite.send("PATCH", "pools/default_pool?update_mask=slots", {"slots": 128})
