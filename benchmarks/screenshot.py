"""Makes the manual's pictures again, from the report and the plan of `replay demo --quick`.

python -m benchmarks.screenshot [FOLDER]
"""

import argparse
import os
import tempfile
from pathlib import Path

from tests.support.browser import chromium

from benchmarks.harness import REPLAY, measure
from relevo.demo.tour import PLAN_FOLDER

IMAGES = Path(__file__).parents[1] / "docs" / "images"
WIDTH = 1200
# Each picture's name, the folder of its run in the demo, and the last element that it shows.
PICTURES = (("report", ".", ".card:has(.intervals)"), ("plan", PLAN_FOLDER, "#models"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=IMAGES)
    images = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        demo = Path(scratch) / "demo"
        os.environ["XDG_CONFIG_HOME"] = scratch
        measure([REPLAY, "demo", "--quick", demo])
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, color_scheme="light")
        for name, folder, last in PICTURES:
            html, image = Path(scratch) / f"{name}.html", images / f"{name}.png"
            measure([REPLAY, "report", "-o", html], cwd=demo / folder)
            page.goto(html.as_uri())
            box = page.locator(last).bounding_box()
            clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 14}
            page.screenshot(path=image, clip=clip, full_page=True)
            print(f"{image}: {image.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
