// Words the figures that are particular to one kind of operator.

import { bytes, count, counted } from "./format.js";

const wordings = {
  refused_pushes: n => n && `${counted(n, "push", "pushes")} refused`,
  bad_requests: n => n && counted(n, "bad request"),
};

// plain words a figure by its name alone.
function plain(name, n) {
  const words = name.replace(/_bytes$/, "").replaceAll("_", " ");
  return `${words}: ${name.endsWith("_bytes") ? bytes(n) : count(n)}`;
}

export function measurePhrases(measures = {}) {
  return Object.entries(measures).map(([name, n]) => wordings[name] ? wordings[name](n, measures) : plain(name, n)).filter(Boolean);
}
