// Converts between JavaScript's ways to describe a ring and the text that the engine reads.

import { KeywheelError } from "./error.js";

/** Points take 64 bits. This cannot match inside a string, where quotes are escaped. */
const pointLists = /"points": ?\[[^\]]*\]/g;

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
  const text = JSON.stringify(cluster, (_, item) => (typeof item === "bigint" ? `${item}` : item));
  return text.replace(pointLists, (list) => list.replace(/"(\d+)"/g, "$1"));
}

/**
 * Parses a checked ring file. Points that a number would round are kept as their digits.
 * @param {string} text
 * @returns {import("./types.js").RingFile}
 */
export function ringObject(text) {
  const exact = (/** @type {string} */ digits) =>
    Number.isSafeInteger(Number(digits)) ? digits : `"${digits}"`;
  return JSON.parse(text.replace(pointLists, (list) => list.replace(/\d+/g, exact)));
}
