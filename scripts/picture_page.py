"""Take docs/page.png: the built page, answering one of its examples. Needs Playwright, Chromium and pngquant."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent
LARGEST_BYTES = 150_000
# A server's default font is not what readers see. With few colours, the glow would show as bands.
PLAINER = """() => {
    document.documentElement.style.setProperty("--latin", "Inter, system-ui");
    document.body.style.backgroundImage = "none";
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", nargs="?", type=Path, default=ROOT / "site", help="from build_page.py (default: site)")
    serve = [sys.executable, ROOT / "scripts/serve_page.py", parser.parse_args().site, "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            picture = take(server.stdout.readline().strip() or sys.exit(1))
        finally:
            server.terminate()
    picture = subprocess.run(["pngquant", "--nofs", "96"], input=picture, stdout=subprocess.PIPE, check=True).stdout
    if len(picture) > LARGEST_BYTES:
        sys.exit(f"The picture has {len(picture):,} bytes, which is too much for a README.")
    (ROOT / "docs/page.png").write_bytes(picture)


def take(address: str) -> bytes:
    with sync_playwright() as playwright:
        chromium = os.environ.get("GPUWHY_CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": 1240, "height": 1200}, device_scale_factor=1.5, locale="en-US")
        page.set_default_timeout(180_000)
        page.goto(address)
        page.evaluate(PLAINER)
        page.click("[data-example=yolov5-windows]")
        last = page.wait_for_selector("#explain .gw-fixes > li").bounding_box()
        page.mouse.move(0, 0)
        return page.screenshot(clip={"x": 0, "y": 0, "width": 1240, "height": last["y"] + last["height"] + 12})


if __name__ == "__main__":
    main()
