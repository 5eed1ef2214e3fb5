// The npm package consistent-hash, driven by hashwheel_bench.cpp.
//
// Input: a line with the node count and the key count, then the keys, one a line. After that, each
// line asks for one pass over the keys. Each answer is a line that names the settings in use.

import { Buffer } from "node:buffer";
import { createRequire } from "node:module";
import { hrtime, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { URL } from "node:url";

const require = createRequire(new URL("../build/node/", import.meta.url));
const ConsistentHash = require("consistent-hash");

const pointsEach = 40;
// The primes that the package suggests.
const ranges = [1009, 5003, 9127, 100003];

function lookUpAll(ring, keys, owners) {
  for (let i = 0; i < keys.length; i++) owners[i] = ring.get(keys[i]);
}

function bestTime(ring, keys, owners) {
  let best = Infinity;
  for (let round = 0; round < 3; round++) {
    const start = hrtime.bigint();
    lookUpAll(ring, keys, owners);
    best = Math.min(best, Number(hrtime.bigint() - start));
  }
  return best;
}

/** Tries both distributions in every range that has room for the points. */
function fastestRing(nodes, keys, owners) {
  let fastest = { time: Infinity };
  for (const range of ranges.filter((each) => each > nodes * pointsEach)) {
    for (const distribution of ["uniform", "random"]) {
      // Past half full, the package's random draws may give up.
      if (distribution === "random" && range < 2 * nodes * pointsEach) continue;
      const ring = new ConsistentHash({ range, distribution, weight: pointsEach });
      for (let node = 0; node < nodes; node++) ring.add(node);
      const time = bestTime(ring, keys, owners);
      if (time < fastest.time) fastest = { time, ring, settings: `${distribution}, ${range}` };
    }
  }
  return fastest;
}

let nodeCount, keyCount, owners, fastest;
const keys = [];
for await (const line of createInterface({ input: stdin })) {
  if (keyCount === undefined) {
    [nodeCount, keyCount] = line.split(" ").map(Number);
    owners = new Uint32Array(keyCount);
  } else if (keys.length < keyCount) {
    // A line is a slice of a larger string, and V8 reads a string of its own faster.
    keys.push(Buffer.from(line).toString("latin1"));
  } else {
    fastest ??= fastestRing(nodeCount, keys, owners);
    lookUpAll(fastest.ring, keys, owners);
    stdout.write(`${fastest.settings}\n`);
  }
}
