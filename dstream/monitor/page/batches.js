// Lists the batches. The list stands still while one is open, however fast they come.

import { bar, byId, choice, el, toned } from "./dom.js";
import { bytes, clock, count, counted, duration } from "./format.js";

function output(o) {
  return el("li",
    el("div.line", el("strong", o.name), o.retries && el("span.muted", counted(o.retries, "retry", "retries")),
      el("span", o.durationSeconds ? duration(o.durationSeconds) : "")),
    o.error && el("pre", o.error));
}

function row(batch, report) {
  const outputs = batch.outputs ?? [], load = batch.durationSeconds / report.intervalSeconds;
  const state = batch.error || outputs.some(o => o.error) ? "failed" : load > 1 && "slowed";
  const took = batch.error ? "failed" : duration(batch.durationSeconds) + (batch === report.runningBatch ? "…" : "");
  return el("details",
    toned(el("summary.row",
      el("span", clock(batch.time, report.intervalSeconds % 1 !== 0)), el("span", count(batch.records)),
      el("span", duration(batch.delaySeconds)), el("span.toned", took), bar(load)), state),
    el("ul",
      el("li.muted", `${batch.records.toLocaleString("en")} records, ${bytes(batch.bytes)}`),
      outputs.map(output),
      batch.error && !outputs.some(o => o.error === batch.error) && el("li", el("pre", batch.error))));
}

// newBatchList returns a function that draws a report's batches.
export function newBatchList() {
  const list = byId("batches");
  const held = () => list.querySelector("[open]") !== null;
  let last;
  const troubled = choice(byId("lists"), ["Latest", "Slow or failed"], () => draw(last));
  list.addEventListener("toggle", () => byId("paused").textContent = held() ? "paused while one is open" : "", true);

  function draw(report) {
    const batches = (troubled() ? report.troubledBatches : report.latestBatches)?.toReversed() ?? [];
    if (report.runningBatch?.durationSeconds > report.intervalSeconds) batches.unshift(report.runningBatch);
    const focused = [...list.children].findIndex(child => child.contains(document.activeElement));
    list.replaceChildren(...batches.map(batch => row(batch, report)));
    list.children[focused]?.firstChild.focus({ preventScroll: true });
    if (batches.length === 0) list.append(el("p.muted", "None."));
    byId("paused").textContent = "";
  }
  return report => {
    last = report;
    if (!held()) draw(report);
  };
}
