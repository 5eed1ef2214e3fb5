import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { env } from "node:process";
import { test } from "node:test";
import { URL } from "node:url";
import { TextEncoder } from "node:util";
import { runInNewContext } from "node:vm";

import { KeywheelError, Ring } from "keywheel";

const keys = Array.from({ length: 500 }, (_, i) => `user:${i}`);

function native(command, ...rings) {
  const files = rings.map((ring, i) => {
    writeFileSync(`ring-${i}.json`, ring.toString());
    return `ring-${i}.json`;
  });
  return JSON.parse(execFileSync(env.KEYWHEEL_BIN, [command, ...files, "--json"]));
}

test("every way to describe a ring gives the same ring", () => {
  const nodes = ["a", { name: "b", weight: 2 }];
  const ring = new Ring(nodes);
  const weights = { a: 1, b: 2 };
  const file = [`${ring}`, Buffer.from(`${ring}`), new TextEncoder().encode(`${ring}`).buffer];
  const foreign = runInNewContext("({ a: 1, b: 2 })");
  const map = new Map(Object.entries(weights));
  for (const source of [weights, foreign, map, { nodes }, ring, ...file]) {
    assert.equal(new Ring(source).fingerprint, ring.fingerprint);
  }
  assert.notEqual(new Ring(["a", "b"]).fingerprint, ring.fingerprint);
  assert.deepEqual(new Ring({ nodes: 3 }).nodes, ["nodes"]);
});

test("a copy of a ring keeps its databases and its kind of data", () => {
  const ring = new Ring(["a"], { databases: [3, 0], data: "cache" });
  const { keywheel, databases, data } = new Ring(ring, { replicas: 2 }).toJSON();
  assert.deepEqual([keywheel, databases, data], [2, [0, 3], "cache"]);
});

test("a setting that is undefined changes nothing", () => {
  const maglev = new Ring({ scheme: "maglev", nodes: ["a", "b"] }, { scheme: undefined });
  assert.equal(maglev.toJSON().scheme, "maglev");
  assert.equal(new Ring(maglev, { replicas: 2 }).replicas("k").length, 2);
});

test("points keep all 64 bits", () => {
  const nodes = [
    { name: "a", points: [5, 2n ** 63n + 1n] },
    { name: "b", points: [2n ** 64n - 1n] },
  ];
  const ring = new Ring(nodes, { scheme: "ring" });
  assert.equal(ring.locateHash(2n ** 63n + 1n), "a");
  assert.equal(ring.locateHash(2n ** 63n + 2n), "b");
  assert.equal(new Ring(ring.toJSON()).toString(), ring.toString());
});

test("text of any length is the same key as its UTF-8", () => {
  const ring = new Ring(["a", "b", "c"]);
  for (const size of [...Array(70).keys(), 5000, 3_000_000]) {
    for (const end of ["", "\0", "é", "\u0100", "文", "😀", "\ud800"]) {
      const key = "k".repeat(size) + end;
      assert.equal(ring.hash(key), ring.hash(Buffer.from(key)));
      assert.equal(ring.locateHash(ring.hash(key)), ring.locate(key));
    }
  }
});

test("an integer is the same key as its decimal text", () => {
  const integers = [42, 0, -0, -7, Number.MAX_SAFE_INTEGER, 42n, 2n ** 63n - 1n];
  const texts = ["42", "0", "0", "-7", "9007199254740991", "42", "9223372036854775807"];
  for (const scheme of ["wheel", "guava"]) {
    const ring = new Ring(["a", "b", "c"], { scheme });
    const answers = (key) => [ring.hash(key), ring.locate(key), ring.replicas(key, 3)];
    assert.deepEqual(integers.map(answers), texts.map(answers));
    assert.deepEqual(ring.locateMany(Int32Array.of(42, -7)), ring.locateMany(["42", "-7"]));
    assert.deepEqual(ring.stats(integers), ring.stats(texts));
  }
});

test("a node's details have their defaults filled in", () => {
  const b = { name: "b", weight: 0, zone: "east", address: "10.0.0.2:6379" };
  const ring = new Ring(["a", b]);
  const a = { name: "a", weight: 1, zone: null, address: "a" };
  assert.deepEqual(["a", "b", "c"].map((name) => ring.node(name)), [a, b, undefined]);
});

test("hasHash says whether hash can be used", () => {
  const hasHash = (scheme) => new Ring(["a"], { scheme }).hasHash;
  assert.deepEqual(["wheel", "guava", "pymemcache"].map(hasHash), [true, true, false]);
});

test("600 names make the ring that init makes", () => {
  const names = Array.from({ length: 600 }, (_, i) => `cache-${i}`);
  execFileSync(env.KEYWHEEL_BIN, ["init", "600.json", ...names]);
  assert.equal(new Ring(names).toString(), readFileSync("600.json", "utf8"));
});

test("replicas default to the ring's count, and stop when the nodes run out", () => {
  const ring = new Ring(["a", "b", "c"], { replicas: 2 });
  assert.deepEqual(ring.replicas("k"), ring.replicas("k", 3).slice(0, 2));
  assert.deepEqual(ring.replicas("k", 1e9).sort(), ["a", "b", "c"]);
});

test("a ring without weight has no owner", () => {
  for (const ring of [new Ring([]), new Ring({ a: 0 })]) {
    assert.deepEqual([ring.locate("k"), ring.locateHash(1n), ring.replicas("k")], [null, null, []]);
  }
});

for (const scheme of ["wheel", "ring", "maglev", "jump", "modulo", "nginx", "hashwheel"]) {
  test(`${scheme}: reports equal the command's`, () => {
    const before = new Ring(["a", "b", "c"], { scheme });
    const after = new Ring(["a", "b", "c", "d"], { scheme });
    assert.deepEqual(before.stats(), native("stats", before));
    assert.deepEqual(before.plan(after), native("plan", before, after));
  });
}

test("a batch may mix short and long keys, ASCII or not, with bytes", () => {
  const ring = new Ring(Array.from({ length: 50 }, (_, i) => `node-${i}`));
  const mixed = ["", "é", "b", "\u0100", "x".repeat(32), "x".repeat(33), "😀", Buffer.of(255), 7];
  const owners = ring.locateMany(mixed);
  const expected = ring.nodes.map((name) => owners.filter((owner) => owner === name).length);
  assert.deepEqual(
    ring.stats(mixed).nodes.map((node) => node.keys),
    expected,
  );
});

test("reports count the caller's keys", () => {
  const [before, after] = [new Ring(["a", "b"]), new Ring(["a", "b", "c"])];
  const moved = keys.filter((key) => before.locate(key) !== after.locate(key));
  assert.equal(before.plan(after, keys.values()).moved_keys, moved.length);
  assert.equal(after.stats(keys).nodes[2].keys, moved.length);
});

test("guava refuses keys that are not integers", () => {
  const [guava, wheel] = [new Ring(["a", "b"], { scheme: "guava" }), new Ring(["a", "b"])];
  for (const call of [
    (key) => guava.locate(key),
    (key) => guava.locateMany(["1", key]),
    (key) => guava.hash(key),
    (key) => guava.replicas(key),
    (key) => guava.stats(["1", key]),
    (key) => guava.plan(wheel, [key]),
    (key) => wheel.plan(guava, [key]),
  ]) {
    assert.throws(() => call("user"), { code: "invalid", message: /"user".*64-bit integers/ });
    assert.ok(call("-42"));
  }
});

test("refusals have a code, and leave the engine working", () => {
  const ring = new Ring(["a"]);
  for (const [call, code, message] of [
    [() => new Ring(["a", "a"]), "invalid", /twice/],
    [() => new Ring("{"), "invalid", /JSON/],
    [() => new Ring(), "invalid", /ring/],
    [() => new Ring(Promise.resolve(["a"])), "invalid", /await/],
    [() => new Ring(new URL("file:///ring.json")), "invalid", /list of nodes/],
    [() => new Ring(["a"], Promise.resolve({})), "invalid", /settings/],
    [() => new Ring(Buffer.from(`${ring}`), {}), "invalid", /settings/],
    [() => new Ring({ a: 1.5 }), "invalid", /weight/],
    [() => new Ring(["a"], { scheme: "none" }), "invalid", /scheme/],
    [() => new Ring(`${ring}`, {}), "invalid", /settings/],
    [() => new Ring(["a".repeat(2000)]), "limit", /name/],
    [() => new Ring({ a: undefined }), "invalid", /weight/],
    [() => new Ring({ a: 2 ** 32 + 1 }), "limit", /weight/],
    [() => new Ring({ a: 1_000_001 }), "limit", /weight/],
    [() => new Ring([7]), "invalid", /nodes\[0\] must be an object/],
    [() => new Ring([{ weight: 1 }]), "invalid", /name must be text/],
    [() => new Ring([{ name: "a", wieght: 1 }]), "invalid", /"wieght"/],
    [() => new Ring([{ name: "a", points: [] }]), "invalid", /points/],
    [() => new Ring([{ name: "a", points: [2 ** 60] }]), "invalid", /rounded/],
    [() => new Ring([{ name: "a", pins: "?" }]), "invalid", /nodes\[0\].*pins/],
    [() => new Ring(["\ud800"]), "invalid", /surrogate/],
    [() => new Ring(["a"], { schema: "ring" }), "invalid", /"schema"/],
    [() => new Ring(["a"], { options: { slots: [] } }), "invalid", /slots/],
    [() => new Ring(["a"], { replicas: 0 }), "invalid", /replicas/],
    [() => new Ring(["a"], { databases: [2 ** 32] }), "limit", /databases/],
    [() => new Ring({ keywheel: 99, nodes: [] }), "invalid", /upgrade/],
    [() => ring.locate(1.5), "invalid", /not an integer/],
    [() => ring.locate(2 ** 53), "invalid", /BigInt/],
    [() => ring.locate(null), "invalid", /key/],
    [() => ring.locate(new Uint16Array(1)), "invalid", /key/],
    [() => ring.locateMany("abc"), "invalid", /keys/],
    [() => ring.locateMany(Buffer.from("abc")), "invalid", /one key/],
    [() => ring.stats(Buffer.from("abc")), "invalid", /one key/],
    [() => ring.locateHash(-1n), "invalid", /hash/],
    [() => ring.replicas("k", -1), "invalid", /count/],
    [() => new Ring(["a"], { scheme: "pymemcache" }).hash("k"), "invalid", /no key hash/],
    [() => new Ring(["a"], { scheme: "pymemcache" }).locateHash(1n), "invalid", /no key hash/],
    [() => ring.stats([]), "invalid", /no keys/],
    [() => ring.plan(ring, []), "invalid", /no keys/],
    [() => ring.plan(["a"]), "invalid", /after/],
  ]) {
    assert.throws(call, KeywheelError);
    assert.throws(call, { code, message });
  }
  for (let i = 0; i < 5000; i++) assert.throws(() => new Ring(["a", "a"]), { code: "invalid" });
  assert.equal(ring.locate("k"), "a");
});

test("point counts that pass 32 bits are refused", () => {
  const heavy = Array.from({ length: 4096 }, (_, i) => ({ name: `n${i}`, weight: 2 ** 15 }));
  for (const scheme of ["ring", "nginx", "uhashring"]) {
    assert.throws(() => new Ring(heavy, { scheme }), { code: "limit" }, scheme);
  }
  const wrapping = { scheme: "node-hashring", options: { "vnode count": 2 ** 18 } };
  assert.throws(() => new Ring(heavy, wrapping), { code: "limit" });
});
