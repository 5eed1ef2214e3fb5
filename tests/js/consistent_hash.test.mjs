import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import DefaultExport, { ConsistentHash } from "keywheel";

/** A wheel on which a key's owner is its hash modulo 1009. */
function dial() {
  const wheel = new ConsistentHash({ range: 1009 });
  for (let point = 0; point < 1009; point++) wheel.add(point, 1, [point]);
  return wheel;
}

test("it is the default export", () => assert.equal(DefaultExport, ConsistentHash));

test("keys hash as in hashwheel", () => {
  const { keys, hashes } = JSON.parse(readFileSync("vectors/hashwheel-histories.json", "utf8"));
  const wheel = dial();
  keys.forEach((key, i) => assert.equal(wheel.get(key), hashes[i] % 1009));
});

test("other keys are turned to text", () => {
  const wheel = dial();
  for (const key of [42, null, undefined, [1, 2], 7n]) {
    assert.equal(wheel.get(key), wheel.get(String(key)));
  }
});

test("lone surrogates are not replaced", () => {
  const wheel = dial();
  const owners = ["\ud800", "\ud801", "\udc00", "\ufffd"].map((key) => wheel.get(key));
  assert.equal(new Set(owners).size, 4);
});

test("a long key's owner is the first of its list", () => {
  const wheel = dial();
  for (let length = 25; length < 5000; length += 1 + (length >> 4)) {
    for (const end of ["", "é", "\ud800", "🛒"]) {
      const key = "k".repeat(length) + end;
      assert.equal(wheel.get(key), wheel.get(key, 1)[0]);
    }
  }
});

test("any value is a node", () => {
  const nodes = [{}, {}, () => 0, 0, "", Symbol("node"), undefined];
  const wheel = new ConsistentHash({ nodes });
  assert.deepEqual(new Set(wheel.get("k", 99)), new Set(nodes));
  assert.equal(wheel.remove({}).nodeCount, 7);
  assert.equal(wheel.remove(nodes[0]).getPoints(nodes[0]), undefined);
  assert.equal(wheel.getPoints(nodes[1]).length, 40);
});

test("a random ring follows weights, and a refused node changes nothing", () => {
  const wheel = new ConsistentHash({ range: 101, controlPoints: 10 }).add("a").add("b", 80);
  assert.equal(new Set([...wheel.getPoints("a"), ...wheel.getPoints("b")]).size, 90);
  assert.throws(() => wheel.add("c", 12), { code: "limit" });
  assert.throws(() => wheel.add("c", 1, [500]), { code: "invalid" });
  assert.throws(() => wheel.add("c", 1.5), { code: "invalid" });
  assert.deepEqual([wheel.getNodes(), wheel.keyCount], [["a", "b"], 90]);
});
