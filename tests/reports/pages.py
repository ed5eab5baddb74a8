"""Opening a report in Chromium, and reading what it shows."""

import pandas as pd
import pytest

CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.dataset.value ?? cell.innerText))"
CHARTS = """figures => Object.fromEntries(figures.map(figure => [
    figure.querySelector("strong").innerText, figure.querySelector(".plot").data]))"""


@pytest.fixture
def show(page):
    """Opens a file, and fails the test on any console message, error or request."""
    noise = []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(str(error)))
    page.on("request", lambda request: request.is_navigation_request() or noise.append(request.url))

    def visit(file, width=1280, state=""):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto("about:blank")  # or a new fragment would load nothing
        page.goto(file.as_uri() + state)
        return page

    yield visit
    assert noise == []


def table(shown, name):
    titles = shown.locator(f"#{name} th").all_text_contents()
    rows = shown.locator(f"#{name} tbody tr:not([hidden])").evaluate_all(CELLS)
    return pd.DataFrame(rows, columns=titles).set_index(titles[0])


def charts(shown):
    return shown.locator("figure").evaluate_all(CHARTS)


def fits_the_width(shown):
    """Whether nothing lies off to the side, in the page or in any of its tables."""
    script = "all => all.every(each => each.scrollWidth <= each.clientWidth)"
    return shown.locator("html, .scroll, .summary").evaluate_all(script)
