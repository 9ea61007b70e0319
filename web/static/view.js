// Shows an adapter and what a run has found. Every text from the adapter or an error goes through `textContent`.
export const $ = (id) => document.getElementById(id);

export function showAdapter(offer) {
  const list = (names) => names.join(", ") || "None";
  $("name").textContent = offer.name;
  $("kind").textContent = offer.isGpu ? "A GPU" : "Software on the CPU, so its speed says nothing about your GPU";
  $("types").textContent = list(offer.types);
  $("native-types").textContent = list(offer.nativeTypes);
  $("fast-paths").textContent = list(offer.fastPaths);
  $("largest-buffer").textContent = offer.largestBuffer;
  $("adapter").hidden = false;
}

// A copy of a template, with a text for each selector.
function filled(template, texts) {
  const copy = $(template).content.firstElementChild.cloneNode(true);
  for (const [selector, text] of Object.entries(texts)) copy.querySelector(selector).textContent = text;
  return copy;
}

// Entries that have not changed are left alone, with their focus and whether they are open.
function showList(id, entries) {
  const list = $(id).querySelector(".list");
  entries.forEach((entry, i) => {
    if (list.children[i]?.textContent === entry.textContent) return;
    if (list.children[i]) list.children[i].replaceWith(entry);
    else list.append(entry);
  });
  while (list.children.length > entries.length) list.lastChild.remove();
  $(id).hidden = entries.length === 0;
}

function showSpeeds(speeds) {
  for (const table of $("speeds").querySelectorAll("table")) {
    const own = speeds.filter((speed) => speed.unit === table.dataset.unit);
    const fastest = Math.max(...own.map((speed) => speed.rate));
    const row = ({ routine, size, rate, figure }) => {
      const row = filled("speed", { b: routine, ".quiet": size, data: figure });
      row.querySelector("data").value = rate;
      row.style.setProperty("--share", rate / fastest);
      return row;
    };
    table.tBodies[0].replaceChildren(...own.map(row));
    table.hidden = own.length === 0;
  }
  $("speeds").hidden = speeds.length === 0;
}

// With no argument, it clears the page for another run.
export function showFindings({ counts = {}, failures = [], unsupported = [], leftOut = [], speeds = [] } = {}) {
  const { passed, failed, unsupported: skipped, left_out: unrun } = counts;
  const hasCases = passed + failed + skipped + unrun > 0;
  $("counts").textContent = hasCases ? `Cases: ${passed} passed, ${failed} failed, ${skipped} skipped, ${unrun} left out.` : "";
  const reason = ([why, cases]) => filled("reason", { summary: `${why} (${cases.length})`, p: cases.join("\n") });
  showList("failures", failures.map(([why, cases]) => filled("failure", { h3: cases.join("\n"), pre: why })));
  showList("unsupported", unsupported.map(reason));
  showList("left-out", leftOut.map(reason));
  showSpeeds(speeds);
}
