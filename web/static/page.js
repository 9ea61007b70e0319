// Finds the adapter, and starts, stops and saves runs.
import init, { Adapter, countCases } from "./wavelin.js";
import { $, showAdapter, showFindings } from "./view.js";
import { Workers } from "./workers.js";

const BENCHMARK_SECONDS = 60;
const PARTS = { Checking: "Checking the answers…", Timing: "Measuring the speed…" };
const TROUBLES = {
  lost: "The device was lost, which counts as a failure of the case that was running. The run opened it again and went on.",
  unopened: "The device could not be opened, so the run has ended. Save the report, and restart the browser to try again.",
};

function whyNoAdapter() {
  if (!isSecureContext) return "This page has no WebGPU, because browsers allow it only over HTTPS or from this machine itself.";
  if (!navigator.gpu) return "This browser has no WebGPU. Try a current release of Chrome, Edge, Firefox or Safari.";
  return "This browser has WebGPU, but offers no adapter. Its settings may have turned off graphics acceleration, or it may not support this GPU or its driver.";
}

function showProgress({ part, steps, step, found }) {
  const bar = $("progress");
  if (part) {
    $("status").textContent = PARTS[part];
    [bar.max, bar.value] = [Math.max(steps, 1), 0];
  } else {
    bar.value += 1;
    showFindings(found);
  }
  $("step").textContent = `${bar.value} of ${bar.max} done${step ? `: ${step}` : ""}`;
}

// Focus moves first, since a button that is disabled loses it.
function setRunning(isRunning) {
  const [on, off] = isRunning ? [$("stop"), $("start")] : [$("start"), $("stop")];
  const hasFocus = $("run").contains(document.activeElement);
  on.disabled = false;
  if (hasFocus) on.focus({ preventScroll: true });
  off.disabled = true;
  $("choices").disabled = $("save").disabled = isRunning;
  $("working").hidden = !isRunning;
}

function verdict({ counts, faults, speeds }, wasStopped) {
  const start = wasStopped ? "Stopped early" : "Finished";
  if (faults > 0) return `${start}, with failures. They are listed below.`;
  return counts.passed + speeds.length > 0 ? `${start}, and every answer that was checked is right.` : `${start}, and nothing was checked.`;
}

function save(report) {
  const href = URL.createObjectURL(new Blob([report], { type: "text/markdown" }));
  Object.assign(document.createElement("a"), { href, download: "wavelin-report.md" }).click();
  URL.revokeObjectURL(href);
}

function objection(filter, seconds) {
  if (filter === undefined) return seconds === 0 && "Choose at least one thing to run.";
  return countCases(filter) === 0 && `No case has “${filter.trim()}” in its name.`;
}

async function run(adapter, module) {
  const filter = $("suite").checked ? $("filter").value : undefined;
  const seconds = $("benchmark").checked ? BENCHMARK_SECONDS : 0;
  $("problem").textContent = objection(filter, seconds) || "";
  if ($("problem").textContent) return;

  const workers = new Workers(module, (kind) => ($("problem").textContent = TROUBLES[kind]));
  $("stop").onclick = () => workers.stop();
  showFindings();
  setRunning(true);
  const { found, report } = await adapter.run(workers, filter, seconds, navigator.userAgent, showProgress);
  workers.end();
  showFindings(found);
  $("status").textContent = verdict(found, workers.isStopped);
  $("save").onclick = () => save(report);
  setRunning(false);
}

async function load() {
  const module = navigator.gpu && (await WebAssembly.compileStreaming(fetch("wavelin_bg.wasm")));
  const adapter = module && (await init({ module_or_path: module }).then(() => Adapter.find()));
  if (!adapter) {
    $("problem").textContent = whyNoAdapter();
    return;
  }
  showAdapter(adapter.offer());
  $("run").hidden = false;
  $("run").onsubmit = (event) => {
    event.preventDefault();
    run(adapter, module);
  };
}

const crash = (why) => ($("problem").textContent = `The page has stopped working, so reload it. The cause: ${why}`);
addEventListener("error", ({ message }) => crash(message));
addEventListener("unhandledrejection", ({ reason }) => crash(reason));
load().finally(() => $("loading").remove());
