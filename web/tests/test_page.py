"""The page as a visitor uses it, on a screen 320 pixels wide."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest
from conftest import BUILT, Open
from playwright.sync_api import Page, expect

EXHAUSTIVE = os.environ.get("WAVELIN_TEST_ALL", "0") not in ("", "0")
MARKUP = "<img src=x onerror=alert(1)><b>`x`"


def adapter_says(field: str, value: object) -> str:
    return f"Object.defineProperty(GPUAdapterInfo.prototype, '{field}', {{ get: () => {json.dumps(value)} }})"


# A software adapter is offered only the baseline products.
AS_A_GPU = adapter_says("isFallbackAdapter", False)

COUNTING_MEMORY = """
    self.held = { now: 0, ever: 0 };
    const { createBuffer } = GPUDevice.prototype, { destroy } = GPUBuffer.prototype;
    GPUDevice.prototype.createBuffer = function (wanted) {
        held.now += wanted.size, held.ever += wanted.size;
        return createBuffer.call(this, wanted);
    };
    GPUBuffer.prototype.destroy = function () {
        held.now -= this.size;
        console.info(JSON.stringify(held));
        destroy.call(this);
    }"""


COUNTING_DEVICES = """
    const { requestDevice } = GPUAdapter.prototype, { destroy } = GPUDevice.prototype;
    GPUAdapter.prototype.requestDevice = function (wanted) {
        console.info("opened");
        return requestDevice.call(this, wanted);
    };
    GPUDevice.prototype.destroy = function () {
        console.info("destroyed");
        destroy.call(this);
    }"""


def planting(old: str, new: str) -> str:
    return f"""
    const {{ createShaderModule }} = GPUDevice.prototype;
    GPUDevice.prototype.createShaderModule = function (module) {{
        return createShaderModule.call(this, {{ code: module.code.replace({json.dumps(old)}, {json.dumps(new)}) }});
    }}"""


def start(page: Page, cases: str) -> None:
    page.get_by_label("Only cases").fill(cases)
    page.get_by_label("Measure the speed").uncheck()
    page.get_by_role("button", name="Start").click()


def counts(page: Page, minutes: int = 5) -> tuple[int, ...]:
    """Passed, failed, skipped and left out, once the run has ended."""
    expect(page.get_by_role("button", name="Save report")).to_be_enabled(timeout=minutes * 60_000)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return tuple(map(int, re.findall(r"\d+", page.inner_text("#counts"))))


def saved(page: Page) -> str:
    with page.expect_download() as download:
        page.get_by_role("button", name="Save report").press("Enter")
    assert download.value.suggested_filename == "wavelin-report.md"
    return download.value.path().read_text()


def test_the_quick_suite_passes(open_page: Open) -> None:
    page = open_page(AS_A_GPU, AS_A_GPU) if EXHAUSTIVE else open_page()
    expect(page.locator("#name")).to_have_text("google swiftshader")
    start(page, "")
    passed, failed, skipped, left_out = counts(page, minutes=120 if EXHAUSTIVE else 25)
    assert (failed, left_out) == (0, 0), page.inner_text("#failures")
    assert page.inner_text("#status") == "Finished, and every answer that was checked is right."
    assert passed + skipped == page.evaluate("import('./wavelin.js').then((it) => it.countCases(''))") > 300

    reasons = page.locator("#unsupported summary").all_inner_texts()
    explained = [re.fullmatch(r"this device has no [fc]64 \((\d+)\)", reason) for reason in reasons]
    assert all(explained) and sum(int(it[1]) for it in explained if it) == skipped, reasons
    report = saved(page)
    assert f"{passed} passed, 0 failed, {skipped} unsupported, 0 left out." in report
    assert "- Driver: `WebGPU`" in report and "Chrome/" in report
    # scripts/test adds these to the layer's counts.
    print(f"\ntest result: ok. {passed} passed; 0 failed; {skipped} ignored")


def test_the_browser_accepts_every_kernel(open_page: Open) -> None:
    kernels = {path.name: path.read_text() for path in Path(os.environ["WAVELIN_TEST_WGSL"]).glob("*.wgsl")}
    assert len(kernels) > 200
    refusals = open_page().evaluate(
        """async (kernels) => {
            const device = await (await navigator.gpu.requestAdapter()).requestDevice({ requiredFeatures: ["subgroups"] });
            const refusals = {};
            for (const [name, code] of Object.entries(kernels)) {
                const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
                if (messages.length > 0) refusals[name] = messages.map((it) => `${it.lineNum}: ${it.message}`);
            }
            return refusals;
        }""",
        kernels | {"planted": "fn main() { missing(); }"},
    )
    assert list(refusals) == ["planted"], refusals


def test_the_module_is_small() -> None:
    assert len(gzip.compress((BUILT / "wavelin_bg.wasm").read_bytes(), compresslevel=6)) <= 3 << 20


def test_a_wrong_kernel_shows_as_a_failure(open_page: Open) -> None:
    page = open_page(in_worker=planting("return fma(a, b, c);", "return fma(a, b, c) + 1.0;"))
    start(page, " GEMM/f32/beta-zero-on-host")
    assert counts(page) == (0, 1, 0, 0)
    assert "with failures" in page.inner_text("#status")
    assert page.inner_text("#failures h3") == "gemm/f32/beta-zero-on-host"
    why = page.inner_text("#failures pre")
    assert "expected" in why and why in saved(page).split("## Failures")[1]


def test_a_refused_kernel_is_named_on_an_adopted_device_too(open_page: Open) -> None:
    page = open_page(in_worker=planting("fn store_only(", "const x = planted; fn store_only("))
    start(page, "browser/devices/adopted")
    assert counts(page) == (0, 1, 0, 0)
    assert "unresolved value 'planted'" in page.inner_text("#failures")


def test_a_dropped_device_is_destroyed(open_page: Open) -> None:
    page, said = open_page(in_worker=COUNTING_DEVICES), []
    page.on("console", lambda message: said.append(message.text))
    start(page, "browser/devices/dropped")
    assert counts(page) == (1, 0, 0, 0)
    # The worker keeps its own.
    assert said.count("destroyed") == said.count("opened") - 1 > 0


def test_a_refused_kernel_shows_the_compilers_words_and_the_run_goes_on(open_page: Open) -> None:
    page = open_page(in_worker=planting("fn store_only(", "const x = planted; fn store_only("))
    start(page, "beta-zero-on-")
    passed, failed, _, left_out = counts(page)
    assert (passed, left_out) == (0, 0) and failed > 1
    assert "unresolved value 'planted'" in page.inner_text("#failures")


def test_a_lost_device_is_named_and_opened_again(open_page: Open) -> None:
    losing = """
        const { submit } = GPUQueue.prototype, { requestDevice } = GPUAdapter.prototype;
        const isFirst = caches.has("lost").then((has) => caches.open("lost").then(() => !has));
        GPUAdapter.prototype.requestDevice = async function (wanted) {
            const [device, loses] = await Promise.all([requestDevice.call(this, wanted), isFirst]);
            if (loses) device.queue.submit = () => device.destroy();
            return device;
        }"""
    page = open_page(in_worker=losing)
    start(page, "queue/")
    passed, failed, _, left_out = counts(page)
    assert (failed, left_out) == (1, 0) and passed > 0
    assert page.get_by_role("alert").inner_text().startswith("The device was lost")
    assert "the device was lost" in page.inner_text("#failures pre")


def test_a_worker_that_crashes_fails_its_case_and_not_the_page(open_page: Open) -> None:
    page = open_page(in_worker="GPUQueue.prototype.submit = () => { throw new Error('planted'); }")
    start(page, "beta-zero-on-")
    passed, failed, _, left_out = counts(page)
    assert (passed, left_out) == (0, 0) and failed > 1
    assert "planted" in page.inner_text("#failures")
    assert page.inner_text("#problem") == ""


def test_text_from_the_adapter_or_an_error_stays_text(open_page: Open) -> None:
    refusing = f"GPUAdapter.prototype.requestDevice = () => Promise.reject(new Error({json.dumps(MARKUP)}))"
    page = open_page(adapter_says("description", MARKUP), refusing)
    start(page, "queue/")
    passed, failed, _, left_out = counts(page)
    assert (passed, failed) == (0, 1) and left_out > 0
    assert "could not be opened" in page.get_by_role("alert").inner_text()
    assert page.inner_text("#name") == MARKUP and MARKUP in page.inner_text("#failures pre")
    assert page.locator("main img, main b").count() == 0
    assert f"- Device: `` {MARKUP} ``" in saved(page)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("delete Navigator.prototype.gpu", "This browser has no WebGPU."),
        ("GPU.prototype.requestAdapter = async () => null", "This browser has WebGPU, but offers no adapter."),
        ("WebAssembly.compileStreaming = () => Promise.reject('cut short')", "The cause: cut short"),
    ],
)
def test_a_browser_that_cannot_run_it_is_told_why(open_page: Open, change: str, message: str) -> None:
    page = open_page(change)
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator("#run")).to_be_hidden()


def test_an_empty_choice_is_refused(open_page: Open) -> None:
    page = open_page()
    start(page, MARKUP)
    expect(page.get_by_role("alert")).to_have_text(f"No case has “{MARKUP}” in its name.")
    page.get_by_label("Check the answers").uncheck()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_have_text("Choose at least one thing to run.")


def test_the_keyboard_stops_a_worker_that_hangs_and_starts_again(open_page: Open) -> None:
    page = open_page(in_worker="GPUQueue.prototype.submit = () => { for (console.info('hanging'); ; ); }")
    for _ in range(4):
        page.keyboard.press("Tab")
    for _ in range(2):
        expect(page.get_by_role("button", name="Start")).to_be_focused()
        with page.expect_console_message(lambda message: message.text == "hanging"):
            page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Stop")).to_be_focused()
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.keyboard.press("Enter")
        passed, failed, _, left_out = counts(page)
        assert (passed, failed) == (0, 0) and left_out > 300
        assert page.inner_text("#status") == "Stopped early, and nothing was checked."
    assert "it was still running when the run was stopped" in saved(page)


def test_the_benchmark_charts_its_speeds_and_gives_its_memory_back(open_page: Open) -> None:
    page, held = open_page(in_worker=COUNTING_MEMORY), []
    page.on("console", lambda message: message.text.startswith('{"now"') and held.append(json.loads(message.text)))
    page.get_by_label("Check the answers").uncheck()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#speeds")).to_contain_text("trsm f32")
    page.get_by_role("button", name="Stop").click()
    assert counts(page) == ()
    expect(page.locator("#failures")).to_be_hidden()

    report = saved(page)
    for table in page.locator("#speeds table").all():
        rates = [float(it.get_attribute("value") or "") for it in table.locator("data").all()]
        widths = table.locator(".bar").evaluate_all("(bars) => bars.map((bar) => bar.offsetWidth)")
        assert len(rates) >= 2 and max(widths) > 100
        assert widths == pytest.approx([max(widths) * rate / max(rates) for rate in rates], abs=1.5)
        assert all(f" {figure} |" in report for figure in table.locator("data").all_inner_texts())
    assert min(it["now"] for it in held[len(held) // 2 :]) < held[-1]["ever"] / 4
