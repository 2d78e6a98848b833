"""Makes the README's picture again, from the report of `replay demo --quick`.

python -m benchmarks.screenshot [FILE]
"""

import argparse
import os
import tempfile
from pathlib import Path

from tests.support.browser import chromium

from benchmarks.harness import REPLAY, measure

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
WIDTH = 1200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=IMAGE)
    image = parser.parse_args().file
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        demo, report = Path(scratch) / "demo", Path(scratch) / "report.html"
        os.environ["XDG_CONFIG_HOME"] = scratch
        measure([REPLAY, "demo", "--quick", demo])
        html = measure([REPLAY, "report", "--format", "html"], ok=(0, 1), cwd=demo).output
        report.write_text(html, "utf-8")
        page = browser.new_page(viewport={"width": WIDTH, "height": 800}, color_scheme="light")
        page.goto(report.as_uri())
        charts = page.locator("#charts").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": charts["y"] + charts["height"] + 14}
        page.screenshot(path=image, clip=clip, full_page=True)
    print(f"{image}: {image.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
