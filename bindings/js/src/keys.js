// Copies keys into the engine's `input` block. Read `input.pointer` afterwards: it may move.

import { Scratch, heap, input, output } from "./engine.js";
import { KeywheelError } from "./error.js";

/** @typedef {import("./types.js").Key} Key */

const encoder = new TextEncoder();
const numbersBlock = new Scratch();
/** Up to this length, a loop is faster than a call of the encoder. */
export const shortText = 32;

/**
 * An integer's decimal text, and any other key as it is.
 * @param {Key} key
 */
function spelled(key) {
  if (typeof key !== "number" && typeof key !== "bigint") return key;
  if (typeof key === "bigint" || Number.isSafeInteger(key)) return `${key}`;
  throw new KeywheelError(
    "invalid",
    `key: ${key} is not an integer that a number holds exactly; give a string or a BigInt`,
  );
}

/**
 * Unlike `instanceof`, this knows the arrays of other frames and vm contexts.
 * @param {any} value
 */
function isBytes(value) {
  return value?.[Symbol.toStringTag] === "Uint8Array" && ArrayBuffer.isView(value);
}

/**
 * The most bytes that a key can take. Throws if it is not a key.
 * @param {string | Uint8Array} key
 */
function roomFor(key) {
  if (typeof key === "string") return key.length * 3;
  if (isBytes(key)) return key.length;
  throw new KeywheelError(
    "invalid",
    `key: got ${key === null ? "null" : typeof key}; give a string, an integer or a Uint8Array`,
  );
}

/**
 * @param {string | Uint8Array} key
 * @param {Uint8Array} target With room for the key.
 */
function encodeInto(key, target) {
  if (typeof key === "string") return encoder.encodeInto(key, target).written;
  target.set(key);
  return key.length;
}

/**
 * Writes a key's bytes, and returns how many.
 * @param {Key} given
 */
export function writeKey(given) {
  const key = typeof given === "string" ? given : spelled(given);
  if (typeof key === "string" && key.length <= shortText) {
    const { words } = heap;
    const size = key.length;
    let at = input.pointer >> 2;
    let seen = 0;
    let i = 0;
    for (; i + 3 < size; i += 4) {
      const a = key.charCodeAt(i);
      const b = key.charCodeAt(i + 1);
      const c = key.charCodeAt(i + 2);
      const d = key.charCodeAt(i + 3);
      seen |= a | b | c | d;
      words[at++] = a | (b << 8) | (c << 16) | (d << 24);
    }
    let rest = 0;
    for (let shift = 0; i < size; i++, shift += 8) {
      const unit = key.charCodeAt(i);
      seen |= unit;
      rest |= unit << shift;
    }
    words[at] = rest;
    if (seen < 0x80) return size;
  }
  input.reserve(roomFor(key));
  return encodeInto(key, input.bytes);
}

/**
 * Writes text as UTF-16 code units, lone surrogates included.
 * @param {string} text
 */
export function writeUnits(text) {
  const size = text.length;
  let at = input.reserve(size * 2) >> 2;
  const { units, words } = heap;
  let i = 0;
  for (; i + 3 < size; i += 4) {
    words[at++] = text.charCodeAt(i) | (text.charCodeAt(i + 1) << 16);
    words[at++] = text.charCodeAt(i + 2) | (text.charCodeAt(i + 3) << 16);
  }
  for (; i < size; i++) units[at * 2 + (i & 3)] = text.charCodeAt(i);
}

/**
 * @template T
 * @param {Iterable<T>} items
 * @returns {T[]}
 */
export function listOf(items, name = "keys") {
  if (typeof items === "object" && items !== null && Symbol.iterator in items) {
    return Array.from(items);
  }
  throw new KeywheelError("invalid", `${name}: give an array or another iterable of ${name}`);
}

/**
 * The keys of an iterable. One key's bytes would pass for a list of integer keys.
 * @param {Iterable<Key>} keys
 */
export function keyList(keys) {
  if (isBytes(keys)) {
    throw new KeywheelError("invalid", "keys: a Uint8Array is one key; put it in an array");
  }
  return listOf(keys);
}

/**
 * Returns `hash`, or throws unless it is a BigInt that fits 64 bits.
 * @param {bigint} hash
 */
export function checkedHash(hash) {
  if (typeof hash === "bigint" && BigInt.asUintN(64, hash) === hash) return hash;
  throw new KeywheelError("invalid", "hash: give a BigInt from 0 to 2 ** 64 - 1");
}

/**
 * The keys for a report, or null for the hash space. A report on no keys would pass any check.
 * @param {Iterable<Key>} [keys]
 */
export function keysToCount(keys) {
  if (keys === undefined) return null;
  const list = keyList(keys);
  if (list.length === 0) throw new KeywheelError("invalid", "keys: there are no keys to count");
  return list;
}

/**
 * Writes text as if it were ASCII, and returns whether it is.
 * @param {string} text
 * @param {number} at
 */
function writeAscii(text, at) {
  const { bytes } = heap;
  let seen = 0;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    seen |= unit;
    bytes[at + i] = unit;
  }
  return seen < 0x80;
}

/**
 * Writes keys end to end, and their sizes to `output`. Returns the engine's arguments for a batch.
 * @param {Key[]} given
 */
export function writeBatch(given) {
  const keys = given.map(spelled);
  const sizes = output.reserve(keys.length * 4);
  const start = input.reserve(keys.reduce((room, key) => room + roomFor(key), 0));
  let at = start;
  keys.forEach((key, i) => {
    // The encoder needs a new view for each key.
    const isWritten = typeof key === "string" && key.length <= shortText && writeAscii(key, at);
    const size = isWritten ? key.length : encodeInto(key, input.bytes.subarray(at - start));
    heap.words[(sizes >> 2) + i] = size;
    at += size;
  });
  return [sizes, start, keys.length];
}

/**
 * Returns the address of a copy in the engine's memory, or 0 for none.
 * @param {BigUint64Array | null} numbers
 */
export function writeNumbers(numbers) {
  if (numbers === null) return 0;
  const pointer = numbersBlock.reserve(numbers.byteLength);
  heap.bytes.set(new Uint8Array(numbers.buffer), pointer);
  return pointer;
}
