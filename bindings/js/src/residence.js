// Bounds the WebAssembly memory that rings take, with no help from the garbage collector, whose
// callbacks never run during a synchronous loop. The oldest engine objects are freed to make room,
// and an owner that is still in use builds its own again.

/** Engine objects, oldest first, within a budget. */
class Queue {
  /** @type {Set<Residence>} */
  members = new Set();
  bytes = 0;

  /** @param {number} budget */
  constructor(budget) {
    this.budget = budget;
  }

  /**
   * @param {Residence} growing
   * @param {Residence} [spared]
   */
  trim(growing, spared) {
    if (this.bytes <= this.budget) return;
    // Going well under the budget spreads the cost of starting the walk over many rings.
    for (const member of this.members) {
      if (member !== growing && member !== spared) member.release();
      if (this.bytes <= this.budget * 0.9) break;
    }
  }
}

const newcomers = new Queue(16 * 2 ** 20);
/** Objects that were wanted again after being freed. Short-lived rings cannot push these out. */
const regulars = new Queue(256 * 2 ** 20);

/** One engine object's place in memory. It must not refer to its owner, which it may outlive. */
export class Residence {
  /** 0 while there is no object. */
  pointer = 0;
  #bytes = 0;
  #queue = newcomers;
  #free;

  /** @param {(pointer: number) => void} free */
  constructor(free) {
    this.#free = free;
  }

  /**
   * Records the size of the object at `pointer`, and frees others if that passes the budget.
   * @param {number} bytes
   * @param {Residence} [spared] Another one that the caller is using.
   */
  account(bytes, spared) {
    const queue = this.#queue;
    queue.members.add(this);
    queue.bytes += bytes - this.#bytes;
    this.#bytes = bytes;
    queue.trim(this, spared);
  }

  release() {
    this.#free(this.pointer);
    this.pointer = 0;
    this.#queue.members.delete(this);
    this.#queue.bytes -= this.#bytes;
    this.#bytes = 0;
    this.#queue = regulars;
  }
}
