// The suite "javascript": the package that bindings/js/dist built, alone and against its npm rivals.

import { Buffer } from "node:buffer";
import { log } from "node:console";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { hrtime, version } from "node:process";
import { URL } from "node:url";

import { BoundedLoads, ConsistentHash, Ring, Router } from "../build/js/package/index.js";

const require = createRequire(new URL("../build/node/", import.meta.url));
const RivalHash = require("consistent-hash");
const HashRing = require("hashring");

const nodeCounts = [10, 100, 1000];
/** Nodes and keys: a small job, a usual one, and ten times that. */
const sizes = [
  [10, 100],
  [100, 10_000],
  [1000, 100_000],
];
const rounds = 7;

/** Distinct keys of `shortest` to `longest` characters, each a flat string. */
function makeKeys(count, shortest, longest) {
  return Array.from({ length: count }, (_, i) => {
    const mixed = Math.imul(i + 1, 0x9e3779b1) >>> 0;
    const size = shortest + ((mixed >>> 8) % (longest - shortest + 1));
    const text = `user:${mixed.toString(16).padStart(8, "0")}`.padEnd(size, mixed.toString(36));
    return Buffer.from(text).toString("latin1");
  });
}

/** A file of key_kinds.py, each key a flat string. */
function readKeys(kind) {
  const text = readFileSync(new URL(`../build/bench/keys/${kind}`, import.meta.url), "utf8");
  return text.match(/.+/g).map((key) => Buffer.from(key).toString());
}

function namesOf(count) {
  return Array.from({ length: count }, (_, i) => `10.0.${i >> 8}.${i & 255}:11211`);
}

// A loop for each class, so that every call site sees one, as a program's would.
const loops = {
  ring(ring, keys, owners) {
    for (let i = 0; i < keys.length; i++) owners[i] = ring.locate(keys[i]);
  },
  wheel(ring, keys, owners) {
    for (let i = 0; i < keys.length; i++) owners[i] = ring.get(keys[i]);
  },
  rivalHash(ring, keys, owners) {
    for (let i = 0; i < keys.length; i++) owners[i] = ring.get(keys[i]);
  },
  hashRing(ring, keys, owners) {
    for (let i = 0; i < keys.length; i++) owners[i] = ring.get(keys[i]);
  },
};

/** The median ns a key of each [loop, ring], over interleaved rounds after one to warm up. */
function race(keys, entrants) {
  const owners = new Array(keys.length).fill("");
  const times = entrants.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    entrants.forEach(([loop, ring], i) => {
      const start = hrtime.bigint();
      loop(ring, keys, owners);
      if (round > 0) times[i].push(Number(hrtime.bigint() - start) / keys.length);
    });
  }
  return times.map((list) => list.sort((a, b) => a - b)[rounds >> 1]);
}

const figure = (value) => value.toFixed(Number(value < 100) + Number(value < 10));
const atLeast = (ratio, target) => `${figure(ratio)}x${ratio < target ? " (short)" : ""}`;
const row = (...cells) => log(`| ${cells.join(" | ")} |`);

function table(title, ...columns) {
  log(`\n### ${title}\n`);
  row(...columns);
  row(...columns.map(() => "---"));
}

function againstConsistentHash() {
  table(
    "JavaScript, one key against npm `consistent-hash`, ns",
    ...["Keys", "Nodes", "`consistent-hash`", "`Ring`", "Target 2x"],
    ...["`ConsistentHash`", "Target 2x"],
  );
  const keySets = { fixed: makeKeys(2 ** 17, 13, 13), mixed: makeKeys(2 ** 17, 13, 40) };
  const kinds = ["UUID", "URL", "non-ASCII"];
  for (const kind of kinds) keySets[kind] = readKeys(kind);
  for (const [label, keys] of Object.entries(keySets)) {
    for (const count of kinds.includes(label) ? [100] : nodeCounts) {
      const nodes = namesOf(count);
      const rival = new RivalHash();
      for (const node of nodes) rival.add(node);
      const [theirs, ...ours] = race(keys, [
        [loops.rivalHash, rival],
        [loops.ring, new Ring(nodes)],
        [loops.wheel, new ConsistentHash({ nodes })],
      ]);
      const cells = ours.flatMap((time) => [figure(time), atLeast(theirs / time, 2)]);
      row(label, count, figure(theirs), ...cells);
    }
  }
}

function againstHashRing() {
  table(
    "JavaScript, the `node-hashring` scheme against npm `hashring`, ns",
    ...["Nodes", "`hashring`", "`Ring`", "Target 10x"],
  );
  const keys = makeKeys(2 ** 15, 13, 40);
  for (const count of nodeCounts) {
    const rival = new HashRing(namesOf(count));
    const ring = new Ring(namesOf(count), { scheme: "node-hashring" });
    if (keys.some((key) => rival.get(key) !== ring.locate(key))) {
      throw new Error(`hashring places a key differently on ${count} nodes`);
    }
    const [theirs, ours] = race(keys, [
      [loops.hashRing, rival],
      [loops.ring, ring],
    ]);
    row(count, figure(theirs), figure(ours), atLeast(theirs / ours, 10));
  }
}

/** Each row has a call site of its own, as a program would. */
function callsOnKeys(nodes, keys) {
  const ring = new Ring(nodes);
  const [level, grown] = [ring.rebalance(), ring.withNodes([...nodes, "new"])];
  const copies = new Ring(nodes, { replicas: 3 });
  const [router, degraded, changing] = [ring, ring, ring].map((source) => new Router(source));
  for (let i = 0; i < nodes.length; i += 10) degraded.markDown(nodes[i]);
  changing.update(grown);
  const loads = new BoundedLoads(ring);
  const wheel = new ConsistentHash({ nodes });
  const bytes = keys.map((key) => Buffer.from(key));
  const numbers = keys.map((_, i) => i);
  const hashes = keys.map((key) => ring.hash(key));
  const shards = ring.assign(keys);
  return {
    "`locate`, levelled": () => keys.map((key) => level.locate(key)),
    "`locate`, bytes": () => bytes.map((key) => ring.locate(key)),
    "`locate`, integers": () => numbers.map((key) => ring.locate(key)),
    "`hash`": () => keys.map((key) => ring.hash(key)),
    "`locateHash`": () => hashes.map((hash) => ring.locateHash(hash)),
    "`replicas`, 3": () => keys.map((key) => copies.replicas(key)),
    "`ConsistentHash.get`, 3": () => keys.map((key) => wheel.get(key, 3)),
    "`Router.locate`": () => keys.map((key) => router.locate(key)),
    "`Router.locate`, a tenth down": () => keys.map((key) => degraded.locate(key)),
    "`Router.route`, during a change": () => keys.map((key) => changing.route(key)),
    "`acquire` and `release`": () => keys.map((key) => loads.acquire(key).release()),
    "`locateMany`": () => ring.locateMany(keys),
    "`stats`": () => ring.stats(keys),
    "`plan`": () => ring.plan(grown, keys),
    "`rebalance`, by bytes": () => ring.rebalance({ keys, amounts: numbers, by: "bytes" }),
    "`assign`, after a join": () => grown.assign(keys, shards),
  };
}

/** A new ring builds its table at the first lookup. */
function callsOnRings(nodes) {
  const ring = new Ring(nodes);
  const [level, grown] = [ring.rebalance(), ring.withNodes([...nodes, "new"])];
  const router = new Router(ring);
  return {
    "`Ring` and a lookup": () => new Ring(nodes).locate(0),
    "The same from a levelled file": () => new Ring(level.toString()).locate(0),
    "`ConsistentHash` and a lookup": () => new ConsistentHash({ nodes }).get(0),
    "`stats`": () => ring.stats(),
    "`plan`": () => ring.plan(grown),
    "`rebalance`": () => ring.rebalance(),
    "`withNodes`, levelled": () => level.withNodes(grown.nodes),
    "`withoutPins`": () => level.withoutPins(),
    "`update` and `finishChange`"() {
      router.update(router.ring === ring ? grown : ring);
      router.finishChange();
    },
    "`markDown` and `markUp`": () => router.markDown(nodes[0]) && router.markUp(nodes[0]),
  };
}

function features() {
  const [byKey, byRing] = [{}, {}];
  for (const [count, keyCount] of sizes) {
    const [nodes, keys] = [namesOf(count), makeKeys(keyCount, 13, 13)];
    const time = (call) => race(keys, [[call]])[0];
    for (const [name, call] of Object.entries(callsOnKeys(nodes, keys))) {
      (byKey[name] ??= []).push(figure(time(call)));
    }
    for (const [name, call] of Object.entries(callsOnRings(nodes))) {
      (byRing[name] ??= []).push(((time(call) * keyCount) / 1e6).toFixed(3));
    }
  }
  const headings = sizes.map(([nodes, keys]) => `${nodes} nodes, ${keys} keys`);
  table("JavaScript, calls on keys, ns a key", "Call", ...headings);
  for (const [name, cells] of Object.entries(byKey)) row(name, ...cells);
  table("JavaScript, calls on rings, ms", "Call", ...sizes.map(([nodes]) => `${nodes} nodes`));
  for (const [name, cells] of Object.entries(byRing)) row(name, ...cells);
}

log(`\n## javascript (Node.js ${version})`);
againstConsistentHash();
againstHashRing();
features();
