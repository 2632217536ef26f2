"""Reading a report's page as a person sees it."""

from xml.etree import ElementTree


def settled(page, heading):
    page.locator("h1", has_text=heading).wait_for()
    page.locator("[aria-busy=true]:visible").last.wait_for(state="hidden")


def rows_of(place):
    return place.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def in_view(place):
    """Whether all of an element is on the screen."""
    return place.evaluate(
        "one => [one.getBoundingClientRect()].every(box => box.top >= 0 && box.bottom <= innerHeight + 1)"
    )


def off_the_screen(page):
    """The cells that lie beyond the window's side, and the boxes that scroll by themselves."""
    return page.locator("main td:visible, main div:visible").evaluate_all(
        """all => all.filter(one => one.matches("td") ? one.getBoundingClientRect().right > innerWidth
               : getComputedStyle(one).overflowY === "auto"
                 && (one.scrollHeight > one.clientHeight + 1 || one.scrollWidth > one.clientWidth + 1)
           ).map(one => one.textContent.slice(0, 60))"""
    )


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).first.click()
    return download.value.path().read_bytes()


def saved_words(page, figure):
    """The text of a saved figure, with its lines joined."""
    return " ".join(
        " ".join(ElementTree.fromstring(saved(page, f"Save as SVG: {figure}")).itertext()).split()
    )
