"""Serves the built page on loopback, and opens it in Chromium on its software adapter."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, Route, expect, sync_playwright

BUILT = Path(os.environ["WAVELIN_TEST_PAGE"])
FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]

# Opens the page, with JavaScript that first changes the browser: in the page, and in each worker.
Open = Callable[..., Page]

# No test is timed. This only ends one that hangs.
PATIENCE_MS = 300_000
expect.set_options(timeout=PATIENCE_MS)


class Files(SimpleHTTPRequestHandler):
    def __init__(self, *request: object) -> None:
        super().__init__(*request, directory=BUILT)

    def log_request(self, *_: object) -> None:
        pass


@pytest.fixture(scope="session")
def address() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(os.environ["CHROMIUM"]), args=FLAGS)


@pytest.fixture
def open_page(browser: Browser, address: str) -> Iterator[Open]:
    context, requests = browser.new_context(viewport={"width": 320, "height": 640}), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("request", lambda request: requests.append(request.url))

    def open_page(in_page: str = "", in_worker: str = "") -> Page:
        def amended(route: Route) -> None:
            route.fulfill(body=f"{in_worker};\n{(BUILT / 'worker.js').read_text()}", content_type="text/javascript")

        context.route("**/worker.js", amended)
        page = context.new_page()
        page.add_init_script(in_page)
        page.goto(address)
        expect(page.locator("#loading")).to_have_count(0)
        return page

    yield open_page
    context.close()
    assert [url for url in requests if not url.removeprefix("blob:").startswith(address)] == []
