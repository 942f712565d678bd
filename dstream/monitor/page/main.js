// Fetches the job's status once a second, and draws it.

import { newBatchList } from "./batches.js";
import { newCharts } from "./charts.js";
import { byId, choice, fill } from "./dom.js";
import { between, clock, counted, duration, phrases, sentence } from "./format.js";
import { drawGraph } from "./graph.js";
import { drawPanels } from "./panels.js";

const refresh = 1000, patience = 10000; // milliseconds
const main = document.querySelector("main");
let report, drawCharts, drawBatches, range;

function announce({ state, summary, detail }) {
  byId("verdict").dataset.state = state;
  fill(byId("summary"), [summary]);
  fill(byId("detail"), [detail]);
  document.title = `${summary} · Millrace`;
  main.classList.toggle("stale", state === "lost");
}

function setUp() {
  main.hidden = false;
  drawCharts = newCharts();
  drawBatches = newBatchList();
  range = choice(byId("ranges"), report.history.map(series => duration(series.spanSeconds)), () => drawCharts(report, report.history[range()]));
  addEventListener("resize", () => drawGraph(report));
  byId("graph").addEventListener("toggle", () => drawGraph(report), true);
}

function draw() {
  if (main.hidden) setUp();
  const { verdict, checkpoint, restore, holding, missedEvents } = report;
  announce({ ...verdict, detail: [verdict.detail, holding && sentence(holding)].filter(Boolean).join(verdict.detail?.endsWith(".") ? " " : " · ") });
  const ended = verdict.state === "failed" || verdict.state === "stopped", age = between(report.since, report.time);
  fill(byId("about"), [phrases(`a batch every ${duration(report.intervalSeconds)}`, ended ? `ended ${age} ago` : `up ${age}`,
    restore && "restored from its checkpoint", missedEvents && `${counted(missedEvents, "event")} missed`)]);
  Object.assign(byId("restore"), { hidden: !(verdict.state === "restoring" && checkpoint?.restored < 1), value: checkpoint?.restored ?? 0 });
  drawPanels(report);
  drawCharts(report, report.history[range()]);
  drawGraph(report);
  drawBatches(report);
}

async function poll() {
  try {
    // Credentials in the page's own address would make fetch refuse a relative one.
    const response = await fetch(new URL("status.json", location.origin + location.pathname), { signal: AbortSignal.timeout(patience) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    report = await response.json();
  } catch (error) {
    const last = report ? `At ${clock(report.time)} it said: ${report.verdict.summary}.` : "";
    announce({ state: "lost", summary: "The job does not answer", detail: `${last} Trying again (${error.message}).` });
    return;
  } finally {
    setTimeout(poll, refresh);
  }
  draw();
}

poll();
