"""docs/tutorial.md and docs/editor.md, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.docs.pages import Page
from tests.support.browser import chromium, log_in, watched_page
from tests.support.lite import write_files
from tests.support.waiting import eventually

[SOURCE] = [block.text for block in Page("docs/tutorial.md").blocks if block.file]
TICK = "path[d='M20 6 9 17l-5-5']"  # all that a green cell holds


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("project", ["overdue_books"], indirect=True)
def test_from_the_login_to_an_error_that_is_mended_in_the_editor(lite, project, browser):
    write_files(project, {"dag.py": SOURCE})
    eventually(lambda: "overdue_books" in lite.dag_ids())

    with watched_page(browser, lite.url) as page:
        log_in(page, lite.password)
        page.get_by_role("link", name="Dags", exact=True).first.click()
        page.get_by_role("link", name="overdue_books", exact=True).first.click()
        expect(page.get_by_role("link", name="work_out_fines")).to_be_visible()
        page.get_by_test_id("trigger-dag-button").click()
        page.get_by_test_id("trigger-dag-submit").click()
        cells = page.locator("a[id^=grid-]")
        expect(cells.locator(TICK)).to_have_count(3)

        page.locator("a[id^=grid-][id$=work_out_fines]").click()
        expect(page.get_by_text("4 of 12 loans are overdue")).to_be_visible()
        page.get_by_role("button", name="Show Graph").click()
        expect(page.locator(".react-flow__node", has_text="success")).to_have_count(3)
        expect(page.locator(".react-flow__edge")).to_have_count(2)

        page.get_by_role("link", name="Dags", exact=True).first.click()
        expect(page.get_by_role("link", name="weather_etl", exact=True)).to_be_visible()
        write_files(project, {"dag.py": "import no_such_module\n" + SOURCE})
        badge = page.get_by_role("button", name="Dag Import Error")
        badge.click()
        page.get_by_text(f"{project.name}/dag.py").first.click()
        expect(page.get_by_text("No module named 'no_such_module'")).to_be_visible()
        page.keyboard.press("Escape")

        page.get_by_role("link", name="Editor").click()
        editor = page.frame_locator("iframe")
        editor.locator(".row.failing").get_by_title(f"dags/{project.name}", exact=True).click()
        editor.get_by_title(f"dags/{project.name}/dag.py", exact=True).click()
        expect(editor.locator(".line-message")).to_contain_text("No module named 'no_such_module'")

        editor.get_by_role("button", name=f"✗ dags/{project.name}/dag.py:1").click()
        page.keyboard.press("Shift+ArrowDown")
        page.keyboard.press("Delete")
        # A look at another page loses no unsaved text.
        page.get_by_role("link", name="Dags", exact=True).first.click()
        expect(badge).to_be_visible()
        page.get_by_role("link", name="Editor").click()
        expect(editor.locator("#unsaved")).to_be_visible()
        editor.locator(".view-lines").click()
        page.keyboard.press("ControlOrMeta+s")
        expect(editor.locator("#result")).to_contain_text("✓ Loaded")
        expect(editor.locator(".line-message")).to_have_count(0)
        assert (project / "dag.py").read_text() == SOURCE

        editor.get_by_role("link", name="overdue_books").click()
        expect(page.locator(".react-flow__node")).to_have_count(3)
        page.get_by_role("link", name="Dags", exact=True).first.click()
        expect(page.get_by_role("link", name="weather_etl", exact=True)).to_be_visible()
        expect(badge).to_have_count(0)


def test_the_editor_makes_moves_and_deletes_files_and_minds_the_disk(lite, project, browser):
    name = f"dags/{project.name}/<b>notes &.yaml"
    file = lite.root / name

    def answer(text, verb):
        page.locator("#answer").fill(text)
        page.locator("dialog").get_by_role("button", name=verb).click()

    def act_on(path, verb):
        page.get_by_title(path, exact=True).hover()
        page.get_by_role("button", name=f"{verb} {path}", exact=True).click()

    with watched_page(browser, lite.url, expected=["400"], color_scheme="dark") as page:
        log_in(page, lite.password, then="/ide")
        page.get_by_role("button", name="New file").click()
        answer("../escape.py", "Create")
        expect(page.locator("#refusal")).to_contain_text("not a path inside the workspace")
        answer(name, "Create")
        expect(page.locator("#open-path")).to_have_text(name)

        file.write_bytes(b"\xef\xbb\xbftheirs: 1\r\n")
        code = page.locator(".view-lines")
        expect(code).to_contain_text("theirs")
        expect(code.locator("span[class^=mtk]:not(.mtk1)").first).to_be_visible()

        page.keyboard.press("ControlOrMeta+End")
        page.keyboard.type("mine: 2")
        file.write_text("theirs: 3\n")
        expect(page.locator("#conflict")).to_contain_text("changed on disk")
        page.get_by_role("button", name="Save mine over it").click()
        expect(page.locator("#conflict")).to_be_hidden()
        assert file.read_bytes() == b"\xef\xbb\xbftheirs: 1\r\nmine: 2"

        moved = f"dags/{project.name}/moved/notes.yaml"
        act_on(name, "Rename")
        answer(moved, "Rename")
        expect(page.locator("#open-path")).to_have_text(moved)
        assert (file.exists(), (lite.root / moved).exists()) == (False, True)

        act_on(f"dags/{project.name}", "Delete")
        page.locator("dialog").get_by_role("button", name="Delete").click()
        expect(page.locator("#empty")).to_be_visible()
        assert not project.exists()


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_the_editor_needs_a_login(lite, method):
    request = lite.api.build_request(method, "/ide/api/file", params={"path": "README.md"})
    del request.headers["Authorization"]

    assert lite.api.send(request).status_code == 401
