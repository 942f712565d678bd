// Lists the batches. The list stands still while the reader is at it, however fast they come.

import { bar, byId, choice, el, errorBox, fill, keyed, toned } from "./dom.js";
import { bytes, clock, count, counted, duration, exact, percent } from "./format.js";

// An output's own duration includes the operators that feed it, so the time is given by operator.
function spent({ name, durationSeconds }, batch) {
  return keyed(el("li", el("div.line", el("strong", name),
    el("span", `${duration(durationSeconds)} · ${percent(durationSeconds / batch.durationSeconds)}`))), `spent ${name}`);
}

function trouble({ name, retries, error }) {
  return keyed(el("li",
    el("div.line", el("strong", name), el("span.muted", retries ? counted(retries, "retry", "retries") : "failed")),
    errorBox(error)), `trouble ${name}`);
}

function row(batch, report) {
  const troubles = (batch.outputs ?? []).filter(o => o.error), load = batch.durationSeconds / report.intervalSeconds;
  const state = batch.error || troubles.length > 0 ? "failed" : load > 1 && "slowed";
  const took = batch.error ? "failed" : duration(batch.durationSeconds) + (batch.running ? "…" : "");
  return keyed(el("details",
    toned(el("summary.row",
      el("span", clock(batch.time, report.intervalSeconds % 1 !== 0)), el("span", count(batch.records)),
      el("span", duration(batch.delaySeconds)), el("span.toned", took), bar(load)), state),
    el("ul",
      el("li.muted", `${exact(batch.records)} records, ${bytes(batch.bytes)}`),
      (batch.operators ?? []).map(op => spent(op, batch)),
      troubles.map(trouble),
      batch.error && !troubles.some(o => o.error === batch.error) && keyed(el("li", errorBox(batch.error)), "error"))), batch.time);
}

// newBatchList returns a function that draws a report's batches.
export function newBatchList() {
  const list = byId("batches");
  let report, shown = [], pointing = false;
  const troubled = choice(byId("lists"), ["Latest", "Slow or failed"], () => {
    shown = [];
    draw();
  });

  function whyPaused() {
    if (shown.length === 0) return "";
    if (list.querySelector("[open]")) return "paused while one is open";
    if (list.querySelector(":focus-visible")) return "paused while the keyboard is in it";
    return pointing ? "paused while the pointer is on it" : "";
  }
  const explain = () => fill(byId("paused"), [whyPaused()]);
  for (const type of ["toggle", "focusin", "focusout"]) list.addEventListener(type, explain, true);
  for (const type of ["pointerenter", "pointerleave"]) {
    list.addEventListener(type, () => {
      pointing = type === "pointerenter";
      explain();
    });
  }

  function draw() {
    const { latestBatches = [], troubledBatches = [], runningBatch } = report;
    const running = runningBatch?.durationSeconds > report.intervalSeconds ? [{ ...runningBatch, running: true }] : [];
    if (whyPaused()) {
      // The rows stay, but one that was running goes on to its end.
      const known = [...latestBatches, ...troubledBatches, ...running];
      shown = shown.map(batch => known.findLast(other => other.time === batch.time) ?? batch);
    } else {
      shown = [...running, ...(troubled() ? troubledBatches : latestBatches).toReversed()];
    }
    fill(list, shown.length > 0 ? shown.map(batch => row(batch, report)) : [el("p.muted", "None.")]);
    explain();
  }
  return latest => {
    report = latest;
    draw();
  };
}
