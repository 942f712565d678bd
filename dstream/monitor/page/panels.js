// Draws the figures at the top, and the lists beside the batches.

import { byId, el, fill, toned } from "./dom.js";
import { between, bytes, count, counted, date, duration, percent } from "./format.js";

const badge = (text, state) => toned(el("span.badge", text), state);
const phrases = (...parts) => parts.filter(Boolean).join(" · ");

function tile(label, value, note, state) {
  return el("div", el("dt", label), toned(el("dd.value.toned", value), state), el("dd.muted", note));
}

function checkpointTile({ checkpoint, time }) {
  if (!checkpoint) return tile("Checkpoint", "Off", "nothing is stored");
  if (checkpoint.batch === undefined) return tile("Checkpoint", "None yet", "");
  return tile("Checkpoint age", between(checkpoint.batch, time), `${bytes(checkpoint.bytes)} in ${duration(checkpoint.durationSeconds)}`);
}

function tiles(report) {
  const { recent, intervalSeconds, bufferedBytes, budgetBytes, operators = [] } = report;
  const sum = name => operators.reduce((total, op) => total + (op[name] ?? 0), 0);
  // The means are of completed batches, and would look well while one hangs.
  const hanging = report.verdict.state === "stalled" && report.runningBatch;
  const took = hanging ? hanging.durationSeconds : recent.durationSeconds;
  return [
    tile("Input", `${count(hanging ? 0 : recent.recordsPerSecond)}/s`, `${counted(report.records, "record")} in all`),
    tile("Processing time", duration(took), hanging ? "and still running" : `${percent(took / intervalSeconds)} of the interval`,
      hanging ? "stalled" : took > intervalSeconds && "slowed"),
    tile("Scheduling delay", duration(recent.delaySeconds), counted(report.batches, "batch", "batches"), recent.delaySeconds > intervalSeconds && "slowed"),
    tile("Budget in use", bytes(bufferedBytes), `${percent(bufferedBytes / budgetBytes)} of ${bytes(budgetBytes)}`, bufferedBytes > 0.9 * budgetBytes && "slowed"),
    tile("State entries", count(sum("stateSize")), `${count(sum("rejected"))} rejected · ${count(sum("late"))} late`),
    checkpointTile(report),
  ];
}

function endState(op, { state, operator }) {
  if (state === "failed" && op.name === operator) return badge("failed", state);
  if (op.finished) return badge("finished", "stopped");
  if (state === "failed" || state === "stopped") return badge("stopped", "stopped");
  if (op.failing) return badge("failing", "stalled");
  if (op.name === operator) return badge(state === "slowed" ? "slow" : state, state);
  return state === "starting" ? badge("waiting", state) : badge("running", "ok");
}

function end(op, report) {
  return el("li",
    el("div.line", el("strong", op.name),
      el("span.muted", phrases(op.source ? "source" : "output", counted(op.records, "record"), op.lag === 1 ? "behind" : op.lag && `lag ${count(op.lag)}`,
        op.restarts && counted(op.restarts, "failure"), op.gaps && counted(op.gaps, "gap"))),
      endState(op, report.verdict)),
    op.error && [el("span.muted", `Last error, ${between(op.errorTime, report.time)} ago`), el("pre", op.error)]);
}

function watermark(op, report) {
  const holder = op.heldByPartition ? `partition ${op.heldByPartition} of ${op.heldBy}` : op.heldBy;
  return el("li",
    el("div.line", el("strong", op.name), el("span", op.watermark === undefined ? "no watermark yet" : date(op.watermark))),
    el("span.muted", phrases(op.watermark < report.time && `${between(op.watermark, report.time)} behind the clock`, holder && `held by ${holder}`)));
}

function node({ address, leader, self }) {
  return el("li", el("div.line", el("strong", address), self && el("span.muted", "this node"),
    leader ? badge("leader", "ok") : badge("member", "starting")));
}

function card(id, items) {
  fill(byId(id), items);
  byId(id).parentElement.hidden = items.length === 0;
}

export function drawPanels(report) {
  const { operators = [], nodes = [] } = report;
  fill(byId("tiles"), tiles(report));
  card("ends", operators.filter(op => op.source || op.output).map(op => end(op, report)));
  card("watermarks", operators.filter(op => op.watermark !== undefined || op.heldBy).map(op => watermark(op, report)));
  card("nodes", nodes.map(node));
}
