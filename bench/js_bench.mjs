// The suite "javascript": the package that bindings/js/dist built, against its npm rivals.

import { Buffer } from "node:buffer";
import { log } from "node:console";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { hrtime, version } from "node:process";
import { URL } from "node:url";

import { ConsistentHash, Ring } from "../build/js/package/index.js";

const require = createRequire(new URL("../build/node/", import.meta.url));
const RivalHash = require("consistent-hash");
const HashRing = require("hashring");

const nodeCounts = [10, 100, 1000];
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

log(`\n## javascript (Node.js ${version})`);
againstConsistentHash();
againstHashRing();
