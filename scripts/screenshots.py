"""Takes the pictures in docs/images/, of a real Lite on the examples.

Run `python -m scripts.screenshots` on an idle machine, since a run's duration is in one.
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect

from tests.support.browser import chromium, log_in, watched_page
from tests.support.lite import Lite, running_lite
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
_PATIENCE_MS = 240_000
_TRANSITIONS_MS = 2000


def graph(page: Page, lite: Lite) -> None:
    lite.finish(lite.trigger("word_counts"))  # the first run pays for the imports
    lite.finish(lite.trigger("word_counts", dag_run_id="second"))
    page.set_viewport_size({"width": 1900, "height": 620})
    page.goto("/dags/word_counts/runs/second")
    page.get_by_role("button", name="Show Graph").click()
    skipped = page.locator(".react-flow__node", has_text="skipped")
    expect(page.locator(".react-flow__node", has_text="success").first).to_be_visible()
    page.get_by_role("separator").last.hover(position={"x": 0, "y": 40})
    drag_to(page, 1420, 120)
    page.mouse.move(600, 360)
    drag_to(page, 605, 500)  # the graph, from the top to the middle
    expect(skipped).to_be_in_viewport(ratio=0.99)
    save(page, "lite")


def editor(page: Page, lite: Lite) -> None:
    file = lite.root / "dags" / "weather_etl" / "dag.py"
    file.write_text(file.read_text().replace("from stations import", "from station import"))
    eventually(lite.import_errors)
    page.set_viewport_size({"width": 1440, "height": 620})
    page.get_by_role("link", name="Editor").click()
    frame = page.frame_locator("iframe")
    frame.get_by_title("dags/weather_etl", exact=True).click()
    frame.get_by_title("dags/weather_etl/dag.py", exact=True).click()
    expect(frame.locator(".line-message")).to_be_visible()
    save(page, "editor")


def drag_to(page: Page, x: int, y: int) -> None:
    page.mouse.down()
    page.mouse.move(x, y, steps=2)
    page.mouse.up()


def save(page: Page, name: str) -> None:
    """With a palette, it takes a third of the bytes."""
    page.mouse.move(0, 0)
    page.wait_for_timeout(_TRANSITIONS_MS)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(method=Image.Quantize.FASTOCTREE).save(IMAGES / f"{name}.png", optimize=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        examples = shutil.copytree(ROOT / "examples", Path(folder, "examples"))
        with (
            running_lite(examples, Path(folder, "home")) as lite,
            chromium() as browser,
            watched_page(browser, lite.url) as page,
        ):
            page.set_default_timeout(_PATIENCE_MS)
            log_in(page, lite.password)
            graph(page, lite)
            editor(page, lite)


if __name__ == "__main__":
    main()
