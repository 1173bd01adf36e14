"""The system's Chromium, headless and kept off the network."""

import os
import shutil
from contextlib import contextmanager

from tests.support import PATIENCE_S

_QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "this needs chromium on PATH"
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        # As root it will not start with its sandbox.
        options = {"args": _QUIET, "chromium_sandbox": os.geteuid() != 0}
        yield playwright.chromium.launch(executable_path=path, **options)


def new_page(browser, **options):
    page = browser.new_page(viewport={"width": 1360, "height": 820}, **options)
    page.set_default_timeout(PATIENCE_S * 1000)
    return page
