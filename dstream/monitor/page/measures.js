// Words the figures that are particular to one kind of operator.

import { bytes, count, counted } from "./format.js";

// A wording gets the figure and all its fellows, and returns nothing for one that is not worth a line.
const wordings = {
  refused_pushes: n => n && `${counted(n, "push", "pushes")} refused`,
  bad_requests: n => n && counted(n, "bad request"),
  open_files: (n, all) => counted(n, "open file") + (n ? ` of ${bytes(all.open_bytes ?? 0)}` : ""),
  open_bytes: () => "",
  calls_in_flight: n => `${count(n)} in flight`,
  calls: n => counted(n, "call"),
  waiting_for_table: n => n && "waiting for a table's backlog",
  answers_replayed: n => n && `${counted(n, "answer")} replayed`,
};

// plain words a figure by its name alone.
function plain(name, n) {
  const words = name.replace(/_bytes$/, "").replaceAll("_", " ");
  return `${words}: ${name.endsWith("_bytes") ? bytes(n) : count(n)}`;
}

export function measurePhrases(measures = {}) {
  return Object.entries(measures).map(([name, n]) => wordings[name] ? wordings[name](n, measures) : plain(name, n)).filter(Boolean);
}
