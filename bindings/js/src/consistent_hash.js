import { check, heap, input, output, wasm } from "./engine.js";
import { whole } from "./error.js";
import { shortText, writeKey, writeUnits } from "./keys.js";
import { Residence } from "./residence.js";

const { wheel_owner: owner, wheel_owner_of_bytes: ownerOfBytes } = wasm;
const seedWords = 8;

/**
 * A ring that is edited in place, with the calls and the answers of JavaScript hashwheel. A node
 * is any value, and nodes are compared with `===`. It needs no freeing.
 * @template [T=any]
 */
export class ConsistentHash {
  #residence = new Residence(wasm.wheel_free);
  /** @type {T[]} */
  #nodes = [];
  /**
   * Each entry's points, from which the engine's wheel can be built again. Empty while it waits.
   * @type {number[][]}
   */
  #points = [];
  #keyCount = 0;
  #settled = false;
  #range;
  #weight;
  #uniform;
  #orderNodes;

  /** @param {import("./types.js").ConsistentHashOptions<T> | null} [options] */
  constructor(options) {
    const { range, weight, controlPoints, distribution, orderNodes, nodes } = options ?? {};
    this.#range = whole("range", range || 100003);
    this.#weight = whole("weight", controlPoints || weight || 40);
    this.#uniform = distribution === "uniform";
    this.#orderNodes = orderNodes;
    if (Array.isArray(nodes)) for (const node of nodes) this.add(node);
  }

  /** Entries on the ring. A node that was added twice counts twice. */
  get nodeCount() {
    return this.#nodes.length;
  }

  /** Points on the ring, with those that are yet to be handed out. */
  get keyCount() {
    return this.#keyCount;
  }

  /**
   * Adds an entry for the node, even if it has one. Throws, changing nothing, if there is no room.
   * @param {T} node
   * @param {number | null} [weight] How many random points it gets. A uniform ring ignores it.
   * @param {readonly number[]} [points] Its exact points, from 0 to the range.
   */
  add(node, weight, points) {
    const count = whole("weight", weight || 0);
    const given = Array.isArray(points) ? Array.from(points, (at) => whole("points", at)) : [];
    const wheel = this.#pointer();
    addEntry(wheel, count, given);
    this.#points.push(pointsOf(wheel, this.#nodes.length));
    this.#nodes.push(node);
    return this.#edited(wheel);
  }

  /**
   * Removes each of the node's entries, by moving the last entry into the gap.
   * @param {T} node
   */
  remove(node) {
    for (let entry; (entry = this.#nodes.indexOf(node)) >= 0; ) {
      const wheel = this.#pointer();
      wasm.wheel_remove(wheel, entry);
      for (const list of [this.#nodes, this.#points]) {
        list[entry] = list[list.length - 1];
        list.pop();
      }
      this.#edited(wheel);
    }
    return this;
  }

  /**
   * The key's owner, or null if the ring is empty. A key that is not a string is turned to text.
   * @overload
   * @param {unknown} name
   * @param {0} [count]
   * @returns {T | null}
   */
  /**
   * The owner and the distinct nodes after it, `count` at most; or null if the ring is empty.
   * @overload
   * @param {unknown} name
   * @param {number} count
   * @returns {T[] | null}
   */
  /**
   * @param {unknown} name
   * @param {number} [count]
   * @returns {T | T[] | null}
   */
  get(name, count) {
    const key = typeof name === "string" ? name : "" + name;
    const wheel = (this.#settled && this.#residence.pointer) || this.#settle();
    if (wheel === 0) return null;
    // Only ASCII has as many bytes as units, and the encoder copies long text faster than a loop.
    if (!count && key.length > shortText && writeKey(key) === key.length) {
      return this.#nodes[ownerOfBytes(wheel, input.pointer, key.length)];
    }
    writeUnits(key);
    if (count) return this.#following(wheel, key.length, count);
    return this.#nodes[owner(wheel, input.pointer, key.length)];
  }

  /** A new array with one node for each entry. */
  getNodes() {
    return this.#nodes.slice();
  }

  /**
   * The points of the node's first entry, or undefined if it has none.
   * @param {T} node
   * @returns {number[] | undefined}
   */
  getPoints(node) {
    if (!this.#settled) this.#settle();
    return this.#points[this.#nodes.indexOf(node)]?.slice();
  }

  /**
   * @param {number} wheel
   * @param {number} size Of the key in `input`.
   * @param {number} count
   */
  #following(wheel, size, count) {
    if (!(count > 0)) return [];
    const entries = this.#nodes.length;
    // The engine counts entries, and several may be one node's.
    for (let asked = Math.min(Math.ceil(count), entries); ; asked = Math.min(asked * 2, entries)) {
      const out = output.reserve(asked * 4);
      const found = wasm.wheel_walk(wheel, input.pointer, size, out, asked);
      check();
      /** @type {Set<T>} */
      const nodes = new Set();
      for (let i = 0; i < found && nodes.size < count; i++) {
        nodes.add(this.#nodes[heap.words[(out >> 2) + i]]);
      }
      if (nodes.size >= count || found < asked || asked === entries) return Array.from(nodes);
    }
  }

  /** Makes the wheel ready for lookups, and returns it; or 0 if it is empty. */
  #settle() {
    if (this.#nodes.length === 0) return 0;
    const waiting = this.#points.flatMap((points, entry) => (points.length ? [] : entry));
    if (this.#orderNodes && waiting.length > 0) {
      const ordered = this.#orderNodes(waiting.map((entry) => this.#nodes[entry]));
      waiting.forEach((entry, turn) => (this.#nodes[entry] = ordered[turn]));
    }
    const wheel = this.#pointer();
    wasm.wheel_settle(wheel);
    check();
    for (const entry of waiting) this.#points[entry] = pointsOf(wheel, entry);
    this.#settled = true;
    return wheel;
  }

  /** @returns {number} */
  #pointer() {
    const residence = this.#residence;
    if (residence.pointer !== 0) return residence.pointer;
    // As in hashwheel, random points are drawn afresh for each ring.
    for (let i = 0; i < seedWords; i++) {
      heap.words[(input.pointer >> 2) + i] = Math.random() * 2 ** 32;
    }
    const wheel = wasm.wheel_new(this.#range, this.#weight, this.#uniform, input.pointer);
    check();
    try {
      for (const points of this.#points) addEntry(wheel, 0, points);
    } catch (error) {
      wasm.wheel_free(wheel);
      throw error;
    }
    residence.pointer = wheel;
    this.#edited(wheel);
    return wheel;
  }

  /** @param {number} wheel */
  #edited(wheel) {
    this.#settled = false;
    this.#keyCount = wasm.wheel_point_count(wheel);
    // An upper estimate: a wheel that is used much gets a table over its range, unless that is wide.
    this.#residence.account(1024 + this.#keyCount * 64 + Math.min(this.#range, 2 ** 18) * 2);
    return this;
  }
}

/**
 * @param {number} wheel
 * @param {number} weight
 * @param {number[]} points
 */
function addEntry(wheel, weight, points) {
  const at = input.reserve(points.length * 4);
  heap.words.set(points, at >> 2);
  wasm.wheel_add(wheel, weight, at, points.length);
  check();
}

/**
 * @param {number} wheel
 * @param {number} entry
 */
function pointsOf(wheel, entry) {
  const start = wasm.wheel_entry_points(wheel, entry) >> 2;
  const size = wasm.wheel_entry_size(wheel, entry);
  const points = [];
  for (let i = 0; i < size; i++) points.push(heap.words[start + i]);
  return points;
}
