"""The explorer in a real browser."""

import shutil

import pytest
from conftest import MARKUP, serving
from playwright.sync_api import expect, sync_playwright

# No name resolves, so the browser reaches nothing but the server on loopback.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def page(browser):
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert complaints == []


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.get_by_role("button", name="Search").click()


def test_a_visitor_searches_follows_links_and_opens_a_timeline(page, coast):
    with serving(coast) as address:
        page.goto(address)
        expect(page.locator("#domains tbody tr").first).to_contain_text("tides.example")
        search(page, "tide tables")
        page.locator("#pages").get_by_role("link", name="https://tides.example/", exact=True).click()
        expect(page.locator("#backlinks tbody tr")).to_have_count(15)
        expect(page.locator("#backlink_changes")).to_contain_text("lost")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        assert len(download.value.path().read_text().splitlines()) == 16

        page.locator("#backlinks").get_by_role("link", name="https://harbour.example/", exact=True).click()
        expect(page.locator("h1")).to_contain_text("https://harbour.example/")
        page.get_by_role("link", name="2 hops").click()
        page.locator(".drawing a", has_text="bakery.example/recipe").click()
        expect(page.locator("h1")).to_contain_text("bakery.example/recipe")
        search(page, "INFO@tides.example")
        expect(page.locator("#backlinks tbody tr")).to_have_count(3)
        search(page, "www.tides.example")
        expect(page.locator(".kind")).to_have_text("Domain")

        page.get_by_role("link", name="Trends").click()
        page.locator("#rising").get_by_role("link", name="Atlantic puffin").click()
        page.get_by_placeholder("Another topic").fill("storm surge")
        page.get_by_role("button", name="Compare").click()
        expect(page.locator("h1")).to_have_text("Atlantic puffin, Storm surge")
        expect(page.locator(".chart .line")).to_have_count(2)


def test_markup_from_a_crawl_stays_text_and_fits_a_phone(page, hostile):
    title = MARKUP.replace("_", " ")
    page.set_viewport_size({"width": 375, "height": 700})

    def check(*texts):
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        assert page.locator("script, img").count() == 0
        for link in page.locator("a").all():
            assert link.get_attribute("href").startswith(("/", "http://", "https://", "mailto:"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

    with serving(hostile) as address:
        page.goto(address)
        search(page, "evil")
        check(f"evil {MARKUP}")
        search(page, MARKUP)
        check(MARKUP)
        search(page, "http://victim.example/")
        check(MARKUP, "javascript:alert(4)")
        page.locator("#backlinks").get_by_role("link", name="http://evil.example/").click()
        check(MARKUP, "x-app:<img")
        page.get_by_role("link", name="as plain text").click()
        expect(page.locator("pre")).to_contain_text("<script>alert(3)</script>")
        page.goto(f"{address}trends")
        page.locator("#ranked tbody a").click()
        check(title, "2025-01-03 12:00")
        expect(page.locator("path.spike")).to_have_count(1)
