// Draws the figures at the top, and the lists beside the batches.

import { byId, el, errorBox, fill, keyed, toned } from "./dom.js";
import { between, bytes, count, counted, date, duration, exact, percent, phrases } from "./format.js";
import { measurePhrases } from "./measures.js";

const badge = (text, state) => toned(el("span.badge", text), state);

function tile(label, value, note, state) {
  return el("div", el("dt", label), toned(el("dd.value.toned", value), state), el("dd.muted", note));
}

function checkpointTile({ checkpoint, time }) {
  if (!checkpoint) return tile("Checkpoint", "Off", "nothing is stored");
  if (checkpoint.batch === undefined) return tile("Checkpoint", "None yet", "");
  return tile("Checkpoint age", between(checkpoint.batch, time), `${bytes(checkpoint.bytes)} in ${duration(checkpoint.durationSeconds)}`);
}

// paceTiles has the means of completed batches only while batches complete, since they would look well for ever.
function paceTiles({ recent, intervalSeconds, flowing, runningBatch, batches }) {
  const all = counted(batches, "batch", "batches");
  if (!flowing) {
    return [
      runningBatch ? tile("Processing time", duration(runningBatch.durationSeconds), "and still running", "stalled") : tile("Processing time", "–", "no batch is running"),
      tile("Scheduling delay", "–", all),
    ];
  }
  const { durationSeconds, delaySeconds } = recent;
  return [
    tile("Processing time", duration(durationSeconds), `${percent(durationSeconds / intervalSeconds)} of the interval`, durationSeconds > intervalSeconds && "slowed"),
    tile("Scheduling delay", duration(delaySeconds), all, delaySeconds > intervalSeconds && "slowed"),
  ];
}

function tiles(report) {
  const { recent, bufferedBytes, budgetBytes, operators = [] } = report;
  const sum = name => operators.reduce((total, op) => total + (op[name] ?? 0), 0);
  return [
    tile(report.holding ? "Input, held back" : "Input", `${count(recent.recordsPerSecond)}/s`, `${counted(report.records, "record")} in all`, report.holding && "slowed"),
    ...paceTiles(report),
    tile("Budget in use", bytes(bufferedBytes), `${percent(bufferedBytes / budgetBytes)} of ${bytes(budgetBytes)}`, bufferedBytes > 0.9 * budgetBytes && "slowed"),
    tile("State entries", count(sum("stateSize")), `${count(sum("rejected"))} rejected · ${count(sum("late"))} late`),
    checkpointTile(report),
  ];
}

function endState(op, { flowing, verdict: { state, operator } }) {
  if (state === "failed" && op.name === operator) return badge("failed", state);
  if (op.finished) return badge("finished", "stopped");
  if (state === "failed" || state === "stopped") return badge("stopped", "stopped");
  if (op.failing) return badge("failing", "stalled");
  if (op.name === operator) return badge(state === "slowed" ? "slow" : state, state);
  return flowing ? badge("running", "ok") : badge("waiting", "starting");
}

function end(op, report) {
  const role = op.source ? "source" : op.output ? "output" : "operator";
  return keyed(el("li",
    el("div.line", el("strong", op.name), endState(op, report)),
    el("p.muted", phrases(role, counted(op.records, "record"), op.lag === 1 ? "behind" : op.lag && `lag ${count(op.lag)}`,
      op.restarts && counted(op.restarts, "failure"), op.gaps && counted(op.gaps, "gap"), measurePhrases(op.measures))),
    op.error && [el("p.muted", `Last error, ${between(op.errorTime, report.time)} ago`), errorBox(op.error)]), op.name);
}

function watermark(op, report) {
  const holder = op.heldByPartition ? `partition ${op.heldByPartition} of ${op.heldBy}` : op.heldBy;
  return keyed(el("li",
    el("div.line", el("strong", op.name), el("span", op.watermark === undefined ? "no watermark yet" : date(op.watermark))),
    el("span.muted", phrases(op.watermark < report.time && `${between(op.watermark, report.time)} behind the clock`, holder && `held by ${holder}`,
      op.heldSeconds && `has not moved for ${duration(Math.round(op.heldSeconds))}`))), op.name);
}

function entry(name, value, note, error) {
  return keyed(el("li", el("div.line", el("strong", name), el("span", value)), note && el("p.muted", note), error && errorBox(error)), name);
}

function storage({ restore, savepoint, time, stateHitRate, measures = {} }) {
  return [
    "state_disk_bytes" in measures && entry("State", `${bytes(measures.state_memory_bytes)} in memory · ${bytes(measures.state_disk_bytes)} on disk`,
      stateHitRate !== undefined && `${percent(stateHitRate)} of recent keys were in memory`),
    savepoint?.time !== undefined && entry("Savepoint", `${between(savepoint.time, time)} ago`, phrases(savepoint.place, bytes(savepoint.bytes ?? 0))),
    savepoint?.error && entry("Latest try at a savepoint", badge("failed", "failed"), "", savepoint.error),
    restore && entry("Restored", `${between(restore.time, time)} ago`, phrases(
      restore.batch !== undefined && `from the batch of ${date(restore.batch)}`, `${bytes(restore.bytes)} in ${duration(restore.durationSeconds)}`,
      restore.replayedRecords && `${counted(restore.replayedRecords, "logged record")} to replay`)),
  ].filter(Boolean);
}

function node({ address, leader, self }) {
  return keyed(el("li", el("div.line", el("strong", address), self && el("span.muted", "this node"),
    leader ? badge("leader", "ok") : badge("member", "starting"))), address);
}

function card(id, items) {
  fill(byId(id), items);
  byId(id).parentElement.hidden = items.length === 0;
}

export function drawPanels(report) {
  const { operators = [], nodes = [], counters = {} } = report;
  card("failure", report.error && report.error !== report.verdict.detail ? [errorBox(report.error)] : []);
  fill(byId("tiles"), tiles(report));
  card("ends", operators.filter(op => op.source || op.output || op.error).map(op => end(op, report)));
  card("watermarks", operators.filter(op => op.watermark !== undefined || op.heldBy).map(op => watermark(op, report)));
  card("storage", storage(report));
  card("counters", Object.entries(counters).map(([name, value]) => entry(name, exact(value))));
  card("nodes", nodes.map(node));
}
