// Draws the history with uPlot.

import { byId } from "./dom.js";
import { clock, count, duration } from "./format.js";

const height = 170;
const shortestSpan = 30; // steps, so that a young job's few points are not stretched across the chart

// A function, so that each redraw follows the colour scheme.
const colour = (name, alpha = "") => () => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim() + alpha;

// chart makes a plot. Away from the pointer its legend has the latest values, as long as live() says that they hold.
function chart(id, format, live, lines) {
  const element = byId(id);
  const axis = { stroke: colour("muted"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const latest = (plot, series) => live() ? plot.data[series]?.at(-1) : undefined;
  const plot = new uPlot({
    width: element.clientWidth, height, ms: 1, padding: [8, 24, 0, 0],
    cursor: { y: false, sync: { key: "history" }, drag: { x: false } },
    // uPlot's own maximum is stale while the x range stays the same.
    scales: { y: { range: plot => [0, 1.1 * Math.max(0, ...plot.data.slice(1).flat()) || 1] } },
    axes: [
      { ...axis, size: 24, space: 80, grid: { show: false }, values: (_, times) => times.map(time => clock(time)) },
      { ...axis, size: 58, grid: { stroke: colour("line"), width: 1 }, values: (_, values) => values.map(format) },
    ],
    series: [{}, ...lines.map(line => ({
      width: 2, points: { show: plot => plot.data[0].length === 1 },
      value(plot, value, series) {
        value ??= latest(plot, series);
        return value === undefined ? "–" : format(value);
      },
      ...line,
    }))],
  }, [[], ...lines.map(() => [])], element);
  new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height })).observe(element);
  return plot;
}

// newCharts returns a function that draws a series of the report's history.
export function newCharts() {
  let flowing = false;
  const rate = chart("rate-chart", count, () => flowing, [{ label: "Input", stroke: colour("blue"), fill: colour("blue", "22") }]);
  const time = chart("time-chart", duration, () => flowing, [
    { label: "Processing", stroke: colour("blue"), fill: colour("blue", "22") },
    { label: "Longest", stroke: colour("blue", "88"), width: 1 },
    { label: "Delay", stroke: colour("violet") },
    { label: "Interval", stroke: colour("muted"), width: 1.5, dash: [6, 5] },
  ]);
  return (report, { points, stepSeconds, spanSeconds }) => {
    flowing = report.flowing;
    const column = name => points.map(point => point[name] ?? 0);
    const times = column("time");
    const max = Math.max(report.time - 1000 * Math.min(stepSeconds, 2 * report.intervalSeconds + 1), times.at(-1) ?? 0);
    const min = Math.max(max - 1000 * spanSeconds, Math.min(times[0] ?? max, max - 1000 * stepSeconds * shortestSpan));
    const draw = (plot, ...lines) => plot.batch(() => {
      plot.setData([times, ...lines], false);
      plot.setScale("x", { min, max });
      plot.setScale("y", { min: null, max: null });
      plot.setLegend({ idx: plot.cursor.idx });
    });
    // With one batch to a point, the longest is the mean.
    const longest = stepSeconds > report.intervalSeconds;
    time.setSeries(2, { show: longest });
    time.root.querySelectorAll(".u-series")[2].hidden = !longest;
    draw(rate, column("recordsPerSecond"));
    draw(time, column("durationSeconds"), column("longestSeconds"), column("delaySeconds"), times.map(() => report.intervalSeconds));
  };
}
