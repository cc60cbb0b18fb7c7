"""Tests of the report page in headless Chromium."""

import io
import shutil

import numpy as np
import pytest
from dataset_samples import BBOX_XYWH, WIDTH, create_box_mask, write_dataset, write_rendered_dataset
from PIL import Image
from playwright.sync_api import sync_playwright

from synthgen.dataset.records import Annotation
from synthgen.report import write_report

HTML_INJECTIONS = ("<script>", '</script><img src=x onerror="alert(1)">')
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.fail("These tests need chromium or google-chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)


@pytest.fixture
def open_report(browser, tmp_path):
    """Yield a function that opens a report. Fail afterwards on any page error, dialog, log or request."""
    page = browser.new_page()
    events = []
    report_path = tmp_path / "report.html"

    def record_request(request):
        if not request.url.startswith((report_path.as_uri(), "data:")):
            events.append(request)

    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda payload: events.append(payload))
    page.on("request", record_request)

    def write_and_open_report(dataset, **options):
        write_report(dataset.root, report_path, **options)
        page.goto(report_path.as_uri())
        return page

    yield write_and_open_report
    page.close()
    assert events == []


def get_visible_frame_ids(page):
    return sorted(int(text[:3]) for text in page.locator("#gallery figcaption:visible").all_inner_texts())


def test_write_report_escapes_class_names_and_combines_filters(tmp_path, open_report):
    page = open_report(
        write_rendered_dataset(tmp_path / "dataset", HTML_INJECTIONS, description=HTML_INJECTIONS[1])
    )
    assert page.locator("#type option").all_inner_texts() == ["any", *HTML_INJECTIONS]
    assert "<script>" in page.locator("#charts text").all_text_contents()
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    titles = page.locator("#charts figcaption").all_inner_texts()
    assert titles[:3] == ["Class balance", "Pixel size", "Range by heading"]
    assert get_visible_frame_ids(page) == list(range(1, 13))
    page.select_option("#type", label="<script>")
    assert get_visible_frame_ids(page) == [1, 3, 5, 7, 9, 11]
    page.select_option("#weather", label="fog")
    assert get_visible_frame_ids(page) == [5, 11]
    page.select_option("#range", label="2,000 to 2,999 m")
    assert (get_visible_frame_ids(page), page.inner_text("#status")) == ([5], "1 frame")


def test_write_report_aligns_overlays_and_toggles_them(tmp_path, open_report):
    mask = create_box_mask() & ~create_box_mask((7, 4, 3, 2))
    page = open_report(
        write_dataset(tmp_path / "dataset", [([Annotation.from_mask("tug", mask)], {})], ["tug"])
    )
    svg = page.locator("#gallery svg")

    def capture_pixels():
        image = Image.open(io.BytesIO(svg.screenshot())).convert("RGB")
        return np.asarray(image.resize(mask.shape[::-1], Image.Resampling.NEAREST))

    frame = svg.bounding_box()
    box = page.locator(".box").evaluate("box => box.getBoundingClientRect()")
    scale = frame["width"] / WIDTH
    drawn_xywh = [box["x"] - frame["x"], box["y"] - frame["y"], box["width"], box["height"]]
    assert np.divide(drawn_xywh, scale) == pytest.approx(BBOX_XYWH, abs=0.3)
    page.uncheck("#boxes")
    assert not page.locator(".box").is_visible()
    pixels_with_mask = capture_pixels()
    page.uncheck("#masks")
    assert np.array_equal((pixels_with_mask != capture_pixels()).any(axis=2), mask)
    page.check("#semantic")
    assert page.locator("image.semantic").is_visible()


def test_write_report_samples_rare_classes_and_counts_all_frames(tmp_path, open_report):
    frames = [
        ([Annotation("rare" if frame_id == 77 else "tug", BBOX_XYWH, 60)], {}) for frame_id in range(1, 201)
    ]
    page = open_report(write_dataset(tmp_path / "dataset", frames, ["tug", "rare"]), count=70)
    assert len(get_visible_frame_ids(page)) == 60
    assert page.inner_text("#status") == "200 frames; this page holds 70 of them"
    page.click("#more")
    assert len(get_visible_frame_ids(page)) == 70
    page.select_option("#type", label="rare")
    assert get_visible_frame_ids(page) == [77]


def test_write_report_accepts_empty_dataset(tmp_path, open_report):
    assert open_report(write_dataset(tmp_path / "dataset", [], ["tug"])).inner_text("#status") == "0 frames"


def test_write_report_excludes_low_confidence_detections(tmp_path, open_report):
    detections = [Annotation("tug", BBOX_XYWH, 60, score=score) for score in (0.1, 0.2, 0.9)]
    page = open_report(write_dataset(tmp_path / "dataset", [(detections, {})], ["tug"]))
    assert page.locator(".box").count() == 1
    assert "1 ship (1 as boxes only), 2 low-confidence detections" in page.inner_text("p.note")
