import assert from "node:assert/strict";
import { memoryUsage } from "node:process";
import { test } from "node:test";

import { ConsistentHash, memoryBytes, Ring } from "keywheel";

const keys = Array.from({ length: 300 }, (_, i) => `user:${i}`);
const mebibyte = 2 ** 20;

function used() {
  globalThis.gc();
  return { wasm: memoryBytes(), heap: memoryUsage().heapUsed };
}

/** Makes enough default rings to push every new table out of the cache. */
function churn() {
  for (let i = 0; i < 50; i++) new Ring([`node-${i}`]).locate("k");
}

const makers = {
  Ring: (i) => new Ring([`a${i}`, "b"], { options: { slots: 1024 } }).locate("k"),
  ConsistentHash: (i) => new ConsistentHash({ nodes: [i, "b"] }).get("k"),
};
for (const [name, make] of Object.entries(makers)) {
  test(`100,000 of ${name} in one synchronous loop`, () => {
    for (let i = 0; i < 20_000; i++) make(i);
    const before = used();
    for (let i = 0; i < 100_000; i++) make(i);
    const after = used();
    assert.equal(after.wasm, before.wasm);
    assert.ok(after.wasm < 32 * mebibyte);
    assert.ok(after.heap < before.heap + mebibyte, `${before.heap} became ${after.heap}`);
  });
}

test("large tables are bounded too", () => {
  for (let i = 0; i < 4; i++) churn();
  assert.ok(memoryBytes() < 48 * mebibyte);
});

test("rings answer the same after their tables are dropped", () => {
  const ring = new Ring(["a", "b", "c"]);
  const random = new ConsistentHash({ nodes: ["a", "b", "c"] }).remove("a");
  const answers = () => keys.map((key) => [ring.locate(key), random.get(key), random.get(key, 2)]);
  const before = answers();
  const waiting = new ConsistentHash({ range: 24, weight: 2, distribution: "uniform" });
  waiting.add("a").get("k");
  waiting.add("b").add("c");
  churn();
  assert.deepEqual(answers(), before);
  const points = ["a", "b", "c"].map((node) => waiting.getPoints(node));
  assert.deepEqual(points, [[6, 18], [3, 15], [9, 21]]);
});

test("a plan holds two tables that together pass the budget", () => {
  const settings = { options: { slots: 2 ** 23 } };
  const { moved } = new Ring(["a"], settings).plan(new Ring(["b"], settings));
  assert.equal(moved, 1);
});
