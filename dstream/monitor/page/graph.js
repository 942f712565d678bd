// Draws the operator graph: left to right if it fits, or else downwards.

import { bar, byId, el, fill, keyed, toned } from "./dom.js";
import { count, exact, percent } from "./format.js";
import { measurePhrases } from "./measures.js";

const narrowest = 136, widest = 220, gap = 28; // pixels

// place gives each operator a depth, and a lane: its first parent's if no sibling has taken that.
function place(operators) {
  const places = new Map(), ends = []; // ends has the last place in each lane
  for (const op of operators) {
    const parents = (op.parents ?? []).map(name => places.get(name));
    const depth = Math.max(-1, ...parents.map(parent => parent.depth)) + 1;
    const lane = parents.find(parent => ends[parent.lane] === parent)?.lane ?? ends.length;
    places.set(op.name, ends[lane] = { op, parents, depth, lane });
  }
  return [...places.values()];
}

// box draws an operator, which opens to say more. Where nothing flows, a total stands in for the rate.
function box(op, { verdict, flowing }) {
  const notes = [[op.stateSize, "in state"], [op.rejected, "rejected"], [op.late, "late"]].filter(([n]) => n).map(([n, what]) => `${count(n)} ${what}`);
  const stalled = verdict.state === "stalled";
  const figures = flowing || stalled ? [`${count(op.recordsPerSecond)}/s`, percent(op.share)] : [`${count(op.records)} in all`];
  const element = el("details.operator",
    el("summary",
      el("strong", op.name),
      el("span.muted.site", op.site.split("/").at(-1)),
      el("span.figures", figures.map(text => el("span", text))),
      bar(op.share),
      [...notes, ...measurePhrases(op.measures)].map(note => el("span.muted.note", note))),
    el("p.muted.note", `${op.kind} at ${op.site}`),
    el("p.muted.note", `${exact(op.records)} records in all`));
  const ended = verdict.state === "failed" || verdict.state === "stopped";
  return keyed(toned(element, op.name === verdict.operator ? verdict.state : op.failing && !ended && "stalled"), op.name);
}

// edge returns the path of an arrow, working in coordinates along and across the flow.
function edge(from, to, blocked, down) {
  const extent = ({ element: { offsetLeft: x, offsetTop: y, offsetWidth: w, offsetHeight: h } }) => down ?
    { start: y, end: y + h, middle: x + w / 2, side: x + w } : { start: x, end: x + w, middle: y + h / 2, side: y + h };
  const at = (along, across) => down ? `${across} ${along}` : `${along} ${across}`;
  const bend = (a0, c0, a1, c1) => `C${at((a0 + a1) / 2, c0)} ${at((a0 + a1) / 2, c1)} ${at(a1, c1)}`;
  const a = extent(from), b = extent(to), room = 22, tip = b.start - 1;
  let path = `M${at(a.end, a.middle)}`, across = a.middle;
  if (blocked.length > 0) {
    across = Math.max(...blocked.map(other => extent(other).side)) + 8;
    path += bend(a.end, a.middle, a.end + room, across);
  }
  return `${path}L${at(tip - room, across)}${bend(tip - room, across, tip - 4, b.middle)}L${at(tip, b.middle)}` +
    `M${at(tip - 5, b.middle - 4)}L${at(tip, b.middle)}L${at(tip - 5, b.middle + 4)}`;
}

export function drawGraph(report) {
  const graph = byId("graph"), places = place(report.operators ?? []);
  fill(byId("graph-note"), [report.flowing ? "recent records in, and share of the processing time" :
    report.verdict.state === "stalled" ? "nothing flows; the shares are of the batch that is running" : "nothing flows"]);
  const depths = Math.max(0, ...places.map(p => p.depth)) + 1, lanes = Math.max(0, ...places.map(p => p.lane)) + 1;
  const down = depths * (narrowest + gap) - gap > graph.parentElement.clientWidth;
  graph.classList.toggle("down", down);
  graph.style.gridTemplateColumns = `repeat(${down ? lanes : depths}, minmax(${narrowest}px, ${widest}px))`;
  const boxes = places.map(p => {
    const element = box(p.op, report);
    element.style.gridArea = down ? `${p.depth + 1} / ${p.lane + 1}` : `${p.lane + 1} / ${p.depth + 1}`;
    return element;
  });
  const [svg, path] = ["svg", "path"].map(tag => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.append(path);
  fill(graph, [...boxes, svg]);
  places.forEach((p, i) => p.element = graph.children[i]);
  const between = (from, to) => places.filter(p => p.lane === from.lane && p.depth > from.depth && p.depth < to.depth);
  graph.querySelector("path").setAttribute("d", places.flatMap(to => to.parents.map(from => edge(from, to, between(from, to), down))).join(""));
}
