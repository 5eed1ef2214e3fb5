import { check, heap, input, output, reply, wasm } from "./engine.js";
import { refuse } from "./error.js";
import { Handle } from "./handle.js";
import { checkedHash, keyList, writeKey } from "./keys.js";
import { Ring, tableOf } from "./ring.js";

/** @typedef {import("./types.js").Key} Key */
/** @typedef {import("./types.js").NodeDetails} NodeDetails */

const { router_locate: locate, router_route: route } = wasm;

/**
 * The address of a router's engine object. For this package's own files.
 * @type {(router: Router) => number}
 */
export let engineOf;

/**
 * Refuses the router's `update`, until `release` is called, and returns `serve` in its place. For
 * this package's own files.
 * @type {(router: Router) => { serve: (ring: Ring) => void, release: () => void }}
 */
export let takeOver;

/**
 * @param {import("./types.js").RingSource | Ring} source
 * @param {import("./types.js").Settings} [settings]
 */
function ringOf(source, settings) {
  return source instanceof Ring && settings === undefined ? source : new Ring(source, settings);
}

/** @param {Ring | null} ring */
function detailsOf(ring) {
  return ring?.nodes.map((name) => /** @type {NodeDetails} */ (ring.node(name))) ?? [];
}

/** Holds the ring in use, the nodes that are down, and during a change the ring before it. */
export class Router {
  #handle;
  #ring;
  /** @type {Ring | null} */
  #previous = null;
  /** @type {NodeDetails[]} */
  #nodes = [];
  /** @type {NodeDetails[]} */
  #previousNodes = [];
  #version = 0;
  #followsFile = false;

  static {
    engineOf = (router) => router.#handle.pointer;
    takeOver = (router) => {
      router.#followsFile = true;
      return {
        serve: (ring) => router.#serve(ring),
        release: () => {
          router.#followsFile = false;
        },
      };
    };
  }

  /**
   * Takes what `new Ring` does.
   * @param {import("./types.js").RingSource | Ring} source
   * @param {import("./types.js").Settings} [settings]
   */
  constructor(source, settings) {
    this.#ring = ringOf(source, settings);
    this.#handle = new Handle(wasm.router_new(), wasm.router_free, "Router");
    this.update(this.#ring);
  }

  /** The ring in use. It knows nothing of the nodes that are down. */
  get ring() {
    return this.#ring;
  }

  /** During a change, the ring before it. */
  get previous() {
    return this.#previous;
  }

  /** 1 at first, and one more with each update. */
  get version() {
    return this.#version;
  }

  /**
   * The name of the key's first candidate that is up, or null if none is.
   * @param {Key} key
   * @returns {string | null}
   */
  locate(key) {
    const size = writeKey(key);
    return this.#nameOf(locate(this.#handle.pointer, input.pointer, size));
  }

  /**
   * The same for each key, in order.
   * @param {Iterable<Key>} keys
   */
  locateMany(keys) {
    return keyList(keys).map((key) => this.locate(key));
  }

  /**
   * The key's hash in the ring in use, for `locateHash`. Throws unless that ring `hasHash`.
   * @param {Key} key
   */
  hash(key) {
    return this.#ring.hash(key);
  }

  /**
   * What `locate` gives for a key that has this hash. Throws unless the ring in use `hasHash`.
   * @param {bigint} hash
   * @returns {string | null}
   */
  locateHash(hash) {
    return this.#nameOf(wasm.router_locate_hash(this.#handle.pointer, checkedHash(hash)));
  }

  /**
   * A node's details from the ring in use, or else the previous one; or undefined.
   * @param {string} name
   */
  node(name) {
    return this.#ring.node(name) ?? this.#previous?.node(name);
  }

  /**
   * The key's owner, and during a change its previous owner.
   * @param {Key} key
   * @returns {import("./types.js").Route}
   */
  route(key) {
    const size = writeKey(key);
    route(this.#handle.pointer, input.pointer, size, output.pointer);
    check();
    const at = output.pointer >> 2;
    const owner = heap.words[at] | 0;
    const previous = heap.words[at + 1] | 0;
    return {
      owner: owner < 0 ? null : this.#nodes[owner],
      previous: previous < 0 ? null : this.#previousNodes[previous],
    };
  }

  /**
   * Takes another ring. Unless the fingerprint is the same, the ring in use becomes the previous
   * one, so finish one change before the next. If this throws, nothing has changed.
   * @param {import("./types.js").RingSource | Ring} source
   * @param {import("./types.js").Settings} [settings]
   */
  update(source, settings) {
    if (this.#followsFile) refuse("this router follows a file; publish the ring there");
    this.#serve(ringOf(source, settings));
  }

  /** Forgets the previous ring, once its data has moved. A guarded ring ends its own change. */
  finishChange() {
    wasm.router_finish_change(this.#handle.pointer);
    check();
    this.#readPrevious();
  }

  /**
   * Sends the node's keys to their next candidates, and moves no other key. The mark lasts through
   * updates while the node stays listed. Returns false if neither ring lists the node.
   * @param {string} name
   */
  markDown(name) {
    return this.#mark(name, true);
  }

  /**
   * Undoes `markDown`. Returns false if neither ring lists the node.
   * @param {string} name
   */
  markUp(name) {
    return this.#mark(name, false);
  }

  /**
   * Whether the node is marked down. Takes linear time.
   * @param {string} name
   */
  isDown(name) {
    const router = this.#handle.pointer;
    const current = this.#ring.node(name) !== undefined;
    const id = (current ? this.#nodes : this.#previousNodes).findIndex((n) => n.name === name);
    const down = id >= 0 && wasm.router_is_down(router, id, current) !== 0;
    check();
    return down;
  }

  /** Frees the router now, without waiting for the garbage collector. Later lookups throw. */
  close() {
    this.#handle.close();
  }

  /** @param {number} found A node's position plus one. 0 stands for none, or for an error. */
  #nameOf(found) {
    if (found !== 0) return this.#nodes[found - 1].name;
    check();
    return null;
  }

  /** @param {Ring} ring */
  #serve(ring) {
    wasm.router_update(this.#handle.pointer, tableOf(ring));
    check();
    const replaced = this.#ring;
    this.#ring = ring;
    this.#nodes = detailsOf(ring);
    this.#version++;
    this.#readPrevious(replaced);
  }

  /**
   * @param {string} name
   * @param {boolean} down
   */
  #mark(name, down) {
    if (typeof name !== "string") refuse("name: give a node's name, as a string");
    const size = writeKey(name);
    const listed = wasm.router_mark(this.#handle.pointer, input.pointer, size, down);
    check();
    return listed !== 0;
  }

  /** @param {Ring | null} likely Saves parsing the previous ring, if it is that one. */
  #readPrevious(likely = this.#previous) {
    wasm.router_previous(this.#handle.pointer);
    const text = reply();
    if (text === "") this.#previous = null;
    else this.#previous = text === likely?.toString() ? likely : new Ring(text);
    this.#previousNodes = detailsOf(this.#previous);
  }
}
