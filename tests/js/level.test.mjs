// WebAssembly levels and assigns exactly as the native command does.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { env } from "node:process";
import { test } from "node:test";

import { KeywheelError, Ring } from "keywheel";

const nodes = Array.from({ length: 12 }, (_, i) => ({
  name: `cache-${i}`,
  weight: 1 + (i % 3),
  zone: `zone-${i % 4}`,
}));
const keys = Array.from({ length: 8000 }, (_, i) => `user:${i % 5 ? i : i % 105}`);
const file = "level.json";

/** What a command prints for `ring`. */
function native(command, ring, args = [], input = "") {
  writeFileSync(file, ring.toString());
  const streams = { input, encoding: "utf8", stdio: "pipe" };
  return execFileSync(env.KEYWHEEL_BIN, [command, file, ...args], streams);
}

/** Asserts that a command turns the file of `before` into that of `after`, byte for byte. */
function assertEdit(after, command, before, ...rest) {
  native(command, before, ...rest);
  assert.notEqual(after.fingerprint, before.fingerprint);
  assert.equal(after.toString(), readFileSync(file, "utf8"));
}

const options = { slots: 8192 };
for (const settings of [
  { options },
  { options, replicas: 3 },
  { scheme: "ring" },
  { scheme: "twemproxy" },
]) {
  const bare = new Ring(nodes, settings);
  const title = JSON.stringify(settings);

  test(`levels ${title}`, () => {
    const level = bare.rebalance();
    assertEdit(level, "rebalance", bare);
    assertEdit(bare.rebalance({ maxMoved: 0.001 }), "rebalance", bare, ["--max-moved", "0.1%"]);
    assertEdit(level.withoutPins(), "rebalance", level, ["--clear"]);
    const load = bare.rebalance({ keys, by: "requests" });
    assertEdit(load, "rebalance", bare, ["--keys", "-", "--by", "requests"], keys.join("\n"));
    const printed = native("locate", level, ["--replicas", "3"], keys.join("\n"));
    const answers = keys.map((key) => `${[key, ...level.replicas(key, 3)].join("\t")}\n`);
    assert.equal(answers.join(""), printed);
  });

  test(`keeps ${title} level`, () => {
    const level = bare.rebalance();
    const listed = level.toJSON().nodes;
    assertEdit(level.withNodes([...listed, "new"]), "add", level, ["new"]);
    assertEdit(level.withNodes(listed.slice(1)), "remove", level, ["cache-0"]);
    const heavier = [{ ...listed[0], weight: 5 }, ...listed.slice(1)];
    assertEdit(level.withNodes(heavier), "set", level, ["cache-0", "--weight", "5"]);
    assertEdit(new Ring(level, { replicas: 2 }), "set", level, ["--replicas", "2"]);
  });
}

test("an amount counts as that many repeats", () => {
  const bare = new Ring(nodes, { options });
  const counts = new Map();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0n) + 1n);
  const expected = `${bare.rebalance({ keys })}`;
  for (const amounts of [counts.values(), Array.from(counts.values(), Number)]) {
    assert.equal(`${bare.rebalance({ keys: counts.keys(), amounts })}`, expected);
  }
});

test("pins survive every copy", () => {
  const level = new Ring(nodes, { options }).rebalance();
  assert.ok(level.toJSON().nodes.some((node) => node.pins));
  for (const source of [level, `${level}`, JSON.stringify(level)]) {
    assert.equal(`${new Ring(source)}`, `${level}`);
  }
  assert.equal(`${new Ring(level.toJSON().nodes, { options })}`, `${level}`);
  assert.equal(`${level.withNodes(nodes)}`, `${level}`);
  assert.equal(new Ring(level, { data: "cache" }).fingerprint, level.fingerprint);
});

test("assigns as the command does", () => {
  const shards = ["__proto__", "é", ...Array.from({ length: 2000 }, (_, i) => `${i}`)];
  let previous;
  for (const list of [nodes, [...nodes, "new"], nodes.slice(2)]) {
    const ring = new Ring(list);
    const printed = native("assign", ring, previous && ["--previous", "last"], shards.join("\n"));
    const assigned = ring.assign(shards, previous);
    assert.equal(Array.from(assigned, (entry) => `${entry.join("\t")}\n`).join(""), printed);
    assert.deepEqual(ring.assign(shards, Object.fromEntries(previous ?? [])), assigned);
    writeFileSync("last", printed);
    previous = assigned;
  }
});

test("refuses what it cannot use", () => {
  const ring = new Ring(nodes, { scheme: "ring" });
  for (const [call, message] of [
    [() => ring.rebalance(keys), /give an object/],
    [() => ring.rebalance({ max_moved: 0.1 }), /no "max_moved"/],
    [() => ring.rebalance({ maxMoved: 5 }), /fraction/],
    [() => ring.rebalance({ keys: [] }), /no keys/],
    [() => ring.rebalance({ keys: ["a", "b"], amounts: [1] }), /2 keys, not 1/],
    [() => ring.rebalance({ keys: ["a"], amounts: [-1] }), /-1 is not a whole number/],
    [() => ring.rebalance({ keys, by: "size" }), /keys, bytes, requests/],
    [() => ring.rebalance({ keys, by: "bytes" }), /each key's size/],
    [() => ring.rebalance({ by: "requests" }), /keys too/],
    [() => new Ring(["a"], { scheme: "jump" }).rebalance(), /cannot be levelled/],
    [() => ring.assign(["a", "a"]), /listed twice/],
    [() => ring.assign([1]), /must be a string/],
    [() => ring.assign(["a"], ["cache-1"]), /previous/],
    [() => ring.withNodes({ a: 0 }).assign(["s"]), /none has weight/],
  ]) {
    assert.throws(call, (error) => error instanceof KeywheelError && message.test(error.message));
  }
});
