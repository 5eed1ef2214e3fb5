// Turns the ways to describe a ring into the text of a ring file, which the engine then checks.

import { KeywheelError } from "./error.js";

/** @param {any} source */
function clusterOf(source) {
  if (typeof source !== "object" || source === null) {
    throw new KeywheelError(
      "invalid",
      "ring: give a list of nodes, an object of weights, a cluster or the text of a ring file",
    );
  }
  if (Array.isArray(source.nodes)) return source;
  if (Symbol.iterator in source && !(source instanceof Map)) return { nodes: Array.from(source) };
  const weights = source instanceof Map ? Array.from(source) : Object.entries(source);
  return { nodes: weights.map(([name, weight]) => ({ name, weight: weight ?? null })) };
}

/**
 * @param {import("./types.js").RingSource} source
 * @param {import("./types.js").Settings} [settings]
 */
export function ringText(source, settings) {
  if (typeof source === "string") {
    if (settings === undefined) return source;
    throw new KeywheelError("invalid", "settings: the text of a ring file brings its own");
  }
  const cluster = { keywheel: 1, ...clusterOf(source), ...settings };
  cluster.nodes = cluster.nodes.map((/** @type {unknown} */ node) =>
    typeof node === "string" ? { name: node } : node,
  );
  // A ring file takes large numbers in quotes.
  return JSON.stringify(cluster, (_, item) => (typeof item === "bigint" ? `${item}` : item));
}
