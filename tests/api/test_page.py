"""The playground page, in Chromium."""

import base64
import io
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image

import ganstack
from tests.api.serving import serving
from tests.support.models import EMBEDDING_SIZE, opened, pixels

RED, BLUE = "a red bird", "a blue bird"


@pytest.fixture(scope="module")
def url(run):
    with serving(run) as address:
        yield address


def settle(page):
    page.wait_for_selector('#results[aria-busy="false"]')


def visit(page, address):
    page.goto(address)
    settle(page)


def shown(page, part="#samples"):
    settle(page)
    sources = page.locator(f"{part} img").evaluate_all("images => images.map(i => i.src)")
    return pixels(Image.open(io.BytesIO(base64.b64decode(s.partition(",")[2]))) for s in sources)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_everything_works_from_the_keyboard(page, url, model, tmp_path):
    visit(page, url)
    page.keyboard.type(RED + "\n")
    assert shown(page) == pixels(model.generate(RED, n=8))

    press(page, "Tab")
    page.keyboard.type(BLUE)
    press(page, "Tab", "End")  # The slider between the two.
    assert shown(page) == pixels(model.generate(BLUE, n=8))

    press(page, "Tab", "ArrowUp", "Tab", "3", "Tab", *["ArrowLeft"] * 10)
    expected = pixels(model.generate(BLUE, n=3, seed=1, truncation=0.5))
    assert shown(page) == expected

    press(page, "Tab", "Tab", "Tab", "ArrowRight", "ArrowRight")  # Past the buttons.
    assert shown(page, "#stages")[1:] == expected[2:]
    with page.expect_download() as download:
        press(page, "Tab", "Enter")
    download.value.save_as(tmp_path / "saved.png")
    assert pixels(opened(tmp_path)) == expected[2:]

    page.reload()
    assert shown(page) == expected
    page.get_by_role("button", name="New seed").press("Enter")
    seed = int(page.get_by_label("Seed", exact=True).input_value())
    assert shown(page) == pixels(model.generate(BLUE, n=3, seed=seed, truncation=0.5))


def test_markup_stays_text_and_a_narrow_screen_does_not_scroll_sideways(page, run_of):
    page.set_viewport_size({"width": 320, "height": 640})
    run, caption = run_of("precomputed"), "<b>bold</b> " + "long" * 40
    rows = (np.eye(2, EMBEDDING_SIZE), ["plain", caption])
    reading = patch("ganstack.data.embeddings.read_embeddings", return_value=rows)
    with reading, serving(run, "--embeddings", "rows.t7") as address:
        visit(page, address)
        page.get_by_label("Prompt", exact=True).select_option(label=caption)
        assert shown(page) == pixels(ganstack.load(run).generate(rows[0][1], n=8))
    assert page.locator("b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_warnings_and_errors_show_and_go_away(page, run):
    with serving(run) as address:
        visit(page, address + "#prompt=a+red+okapi")
        assert "okapi" in page.inner_text("#warning")
        for text, error in (("a" * 1001, "over the limit"), (RED, "")):
            page.fill("#prompt", text)
            press(page, "Enter")
            settle(page)
            assert error in page.get_by_role("alert").inner_text()
        assert page.inner_text("#error") == page.inner_text("#warning") == ""
        page.route("**/generate", lambda route: route.abort())
        page.get_by_role("button", name="New seed").click()
        settle(page)
        assert "does not answer" in page.inner_text("#error")


def test_attention_is_shown_by_word(page, run_of):
    with serving(run_of("attngan")) as address:
        visit(page, address + "#prompt=a+red+bird&n=1")
    assert page.locator("#details figcaption").all_inner_texts() == ["a", "red", "bird"]


def test_codes_have_controls_and_masks_are_shown(page, run_of):
    run = run_of("finegan")
    with serving(run) as address:
        visit(page, address)
        assert not page.locator("#prompt").is_visible()
        page.get_by_label("parent").select_option("1")
        assert shown(page) == pixels(ganstack.load(run).generate(n=8, codes={"parent": 1}))
    assert "parent mask" in page.locator("#details figcaption").all_inner_texts()
