"""The pages in a real browser, on a real service."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from bisect_service.resources import example_folder

PATIENCE = 300_000
SHUFFLE = example_folder("random-shuffle-zero-results")


@pytest.fixture
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium to test the pages")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def opened(browser, **options):
    page, errors = browser.new_context(**options).new_page(), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    return page, errors


def test_from_a_folder_to_the_upgrade_check(browser, server, tfbisect):
    page, errors = opened(browser, permissions=["clipboard-read", "clipboard-write"])
    page.goto(server)
    page.get_by_label("Folder").set_input_files(SHUFFLE)
    page.get_by_role("button", name="Bisect", exact=True).click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    expect(page.locator("h1")).to_contain_text("fixed in 3.6.1", timeout=PATIENCE)
    page.get_by_role("button", name="Copy the pin").click()
    assert 'version = "3.6.1"' in page.evaluate("navigator.clipboard.readText()")

    page.get_by_role("link", name="3.5.1: bad, measured").press("Enter")
    expect(page.locator("h1")).to_contain_text("Has the bug")
    expect(page.locator(".diff .added").first).to_be_visible()
    page.goto(server)
    page.get_by_role("link", name="hashicorp/random").click()
    page.get_by_label("From").select_option("3.5.1")
    page.get_by_role("button", name="Check").click()
    expect(page.locator("#lost")).to_contain_text("Asking a shuffle for no results")
    assert (
        tfbisect.json("compat", "random", "--from", "3.5.1")["summary"] == page.locator("h1").text_content()
    )

    page.locator("#lost a").first.click()
    repro = page.url
    page.get_by_role("button", name="Watch nightly").click()
    expect(page.get_by_role("button", name="Run now")).to_be_visible()
    page.goto(repro)
    page.get_by_label("main.tf").fill("locals {\n")
    page.get_by_role("button", name="Bisect").click()
    expect(page.get_by_role("alert")).to_contain_text("main.tf", timeout=PATIENCE)

    tfbisect("report", "-o", "site")
    page.goto((tfbisect.folder / "site/index.html").as_uri())
    for query, count in (("unheard of", 0), ("SHUFFLE  results", 1)):
        page.get_by_label("Error text").fill(query)
        page.get_by_role("button", name="Search").click()
        expect(page.locator("#static-search li:visible")).to_have_count(count)
        expect(page.get_by_text("No repro here")).to_be_visible(visible=not count)
    page.get_by_role("link", name="hashicorp/random").click()
    expect(page.locator(".bugs .mark.bad").first).to_have_css("background-color", "rgb(198, 40, 40)")

    phone, phone_errors = opened(browser, java_script_enabled=False, viewport={"width": 360, "height": 700})
    for url in (server, repro, f"{repro}/publish", f"{server}/compat/hashicorp/random", f"{server}/nightly"):
        phone.goto(url)
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360, url

    page.goto(repro)
    page.get_by_role("button", name="Unpublish").click()
    page.get_by_role("button", name="Publish…").click()
    expect(page.get_by_role("link", name="main.tf")).to_be_visible()
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("It is public")).to_be_visible()
    page.get_by_role("button", name="Delete…").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No bugs are known yet")).to_be_visible()
    assert errors + phone_errors == []


def test_signing_in_and_a_forged_request(browser, server, tfbisect, tmp_path):
    token = tfbisect.json("token", "create")["token"]
    page, _ = opened(browser)
    assert page.goto(f"{server}/nightly").status == 401
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("No night has run yet.")

    forgery = tmp_path / "forgery.html"
    forgery.write_text(
        f'<form method="post" action="{server}/submit"><button name="example" value="decimal-number">'
    )
    page.goto(forgery.as_uri())
    page.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_contain_text("other sites are refused")
    page.goto(server)
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    assert page.goto(server).status == 401
