// "keywheel/node". Nothing else imports this file, so the rest of the package loads in a browser.

import { Buffer } from "node:buffer";
import { readFileSync, watch } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { emitWarning } from "node:process";
import { clearInterval, setInterval } from "node:timers";
import { fileURLToPath } from "node:url";

import { KeywheelError, refuse } from "./error.js";
import { Ring } from "./ring.js";
import { Router, takeOver } from "./router.js";
import { isPlain } from "./source.js";

/**
 * @typedef {object} FollowOptions
 * @property {(router: Router) => void} [onUpdate] Called after each ring but the first.
 * @property {(problem: KeywheelError) => void} [onProblem] Called once for each problem. By default
 *   it is emitted as a process warning. It must not throw.
 * @property {number} [interval] Milliseconds between readings that no event asked for. By default
 *   1000.
 */

/** @param {FollowOptions} options */
function checkedOptions(options) {
  if (!isPlain(options)) refuse("options: give an object, such as { onUpdate }");
  const { onUpdate = () => {}, onProblem = emitWarning, interval = 1000, ...rest } = options;
  for (const name of Object.keys(rest)) {
    refuse(`options: there is no "${name}"; expected onUpdate, onProblem or interval`);
  }
  if (typeof onUpdate !== "function") refuse("onUpdate: give a function");
  if (typeof onProblem !== "function") refuse("onProblem: give a function");
  if (typeof interval !== "number" || !(interval >= 1 && interval < 2 ** 31)) {
    refuse("interval: give milliseconds, from 1 to 2147483647");
  }
  return { onUpdate, onProblem, interval };
}

/** @param {string | { href: string }} file */
function pathOf(file) {
  if (typeof file === "string" && !/^[a-z][a-z+]+:\/\//i.test(file)) return resolve(file);
  const url = typeof file === "string" ? file : file?.href;
  if (typeof url === "string" && url.startsWith("file:")) {
    return fileURLToPath(/** @type {{ href: string }} */ (file));
  }
  return refuse("file: give the path or the file: URL of a ring file; no other store is followed");
}

/**
 * Throws unless the bytes are a valid ring with a node that can own keys.
 * @param {Uint8Array} bytes
 */
function goodRing(bytes) {
  const ring = new Ring(bytes);
  if (ring.locate(0) === null) refuse("the ring has no usable node; add one");
  return ring;
}

/**
 * Keeps a Router on the newest good ring in a file. A good ring is valid and has a usable node.
 * Following does not keep the process alive.
 */
export class Follower {
  #path;
  #options;
  #router;
  #control;
  /** @type {KeywheelError | null} */
  #problem = null;
  /**
   * What the file held when it was last judged, or null if it could not be read.
   * @type {Uint8Array | null}
   */
  #seen;
  /** Rises with each reason to read the file. A reading that began before the last is stale. */
  #asked = 0;
  #reading = false;
  #closed = false;
  #timer;
  #watcher;

  /**
   * Reads the file at once, and throws unless it holds a good ring.
   * @param {string | { href: string }} file A path, or a `file:` URL.
   * @param {FollowOptions} [options]
   */
  constructor(file, options = {}) {
    this.#options = checkedOptions(options);
    this.#path = pathOf(file);
    // Watching begins first, so that no change falls between the two.
    this.#watcher = this.#watchFolder();
    try {
      this.#seen = readFileSync(this.#path);
      this.#router = new Router(goodRing(this.#seen));
    } catch (error) {
      this.#watcher?.close();
      throw this.#problemOf(error);
    }
    this.#control = takeOver(this.#router);
    // Events miss a link's target, a folder that is replaced, and network file systems.
    this.#timer = setInterval(() => this.#reading || this.#read(), this.#options.interval).unref();
  }

  /** Always the same Router. It takes marks, but refuses `update` until the follower is closed. */
  get router() {
    return this.#router;
  }

  /** Why the router may not be on what the file holds, or null if all is well. */
  get problem() {
    return this.#problem;
  }

  /** Reads the file now, and throws unless it holds a good ring. */
  refresh() {
    if (this.#closed) refuse("this Follower has been closed");
    this.#asked++;
    let bytes = null;
    try {
      bytes = readFileSync(this.#path);
    } catch (error) {
      this.#unreadable(error);
    }
    if (bytes) this.#take(bytes);
    if (this.#problem) throw this.#problem;
  }

  /** Stops following. The router goes on serving its last ring. */
  close() {
    this.#closed = true;
    this.#control.release();
    this.#watcher?.close();
    clearInterval(this.#timer);
  }

  /** A rename replaces the file itself, so a watch on it would see only the first change. */
  #watchFolder() {
    try {
      const watcher = watch(dirname(this.#path), { persistent: false }, (_, name) => {
        if (name === null || name === basename(this.#path)) this.#read();
      });
      watcher.on("error", () => watcher.close());
      return watcher;
    } catch {
      // The system may be out of watches. The timer finds every change, if later.
      return null;
    }
  }

  /** Reads in the background, one reading at a time. */
  async #read() {
    this.#asked++;
    if (this.#reading) return;
    this.#reading = true;
    let asked, outcome;
    do {
      asked = this.#asked;
      [outcome] = await Promise.allSettled([readFile(this.#path)]);
    } while (asked !== this.#asked && !this.#closed);
    this.#reading = false;
    if (this.#closed) return;
    if (outcome.status === "fulfilled") this.#take(outcome.value);
    else this.#unreadable(outcome.reason);
  }

  /** @param {Uint8Array} bytes */
  #take(bytes) {
    if (this.#seen !== null && Buffer.compare(this.#seen, bytes) === 0) return;
    this.#seen = bytes;
    try {
      const ring = goodRing(bytes);
      const changed = ring.toString() !== this.#router.ring.toString();
      if (changed) this.#control.serve(ring);
      this.#problem = null;
      if (changed) this.#announce();
    } catch (error) {
      this.#report(this.#problemOf(error));
    }
  }

  #announce() {
    try {
      this.#options.onUpdate(this.#router);
    } catch (cause) {
      const problem = new KeywheelError("invalid", `${this.#path}: onUpdate threw ${cause}`);
      this.#report(Object.assign(problem, { cause }));
    }
  }

  /** @param {unknown} error */
  #unreadable(error) {
    this.#seen = null;
    this.#report(this.#problemOf(error));
  }

  /** @param {KeywheelError} problem */
  #report(problem) {
    if (problem.message === this.#problem?.message) return;
    this.#problem = problem;
    this.#options.onProblem(problem);
  }

  /** @param {any} error The package's own, or the file system's. */
  #problemOf(error) {
    if (error.code === "ENOENT") {
      return new KeywheelError("not_found", `${this.#path}: there is no such file`);
    }
    const code = error instanceof KeywheelError ? error.code : "io";
    return new KeywheelError(code, `${this.#path}: ${error.message}`);
  }
}
