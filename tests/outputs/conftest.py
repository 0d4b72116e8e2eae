from pathlib import Path

import pytest


@pytest.fixture
def opened(browser):
    """Opens a page, which must make no request and raise no error."""
    context, problems = browser.new_context(offline=True), []

    def open_page(path="report.html", width=1100):
        page, url = context.new_page(), Path(path).absolute().as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda request: request.url == url or problems.append(request.url))
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert problems == []
