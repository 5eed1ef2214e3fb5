import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { env } from "node:process";
import { test } from "node:test";

import { ConsistentHash, Ring } from "keywheel";

const histories = "hashwheel-histories.json";
const read = (file) => readFileSync(`vectors/${file}`, "utf8");
const files = readdirSync("vectors").filter((file) => file.endsWith(".json") && file !== histories);
assert.ok(files.length >= 15);

for (const file of files) {
  // Points take 64 bits, so long ones are put in quotes before JSON.parse can round them.
  const { keys, cases } = JSON.parse(
    read(file).replace(/"points": ?\[[^\]]*\]/g, (list) => list.replace(/"?(\d{16,})"?/g, '"$1"')),
  );
  for (const { name, ring: cluster, owners, replicas, fingerprint } of cases) {
    test(`${file}: ${name}`, () => {
      const ring = new Ring(cluster);
      const nameOf = (index) => cluster.nodes[index]?.name ?? null;
      const expected = owners.map(nameOf);
      assert.deepEqual(ring.locateMany(keys), expected);
      assert.deepEqual(ring.locateMany(keys.map((key) => Buffer.from(key))), expected);
      replicas?.forEach((list, i) => {
        assert.deepEqual(ring.replicas(keys[i], list.length), list.map(nameOf));
      });
      if (fingerprint) assert.equal(ring.fingerprint, fingerprint);

      writeFileSync("vector.json", ring.toString());
      const native = execFileSync(env.KEYWHEEL_BIN, ["stats", "vector.json"], { encoding: "utf8" });
      assert.ok(native.includes(ring.fingerprint));
    });
  }
}

const { keys, cases } = JSON.parse(read(histories));
for (const { name, options, steps } of cases) {
  test(`history: ${name}`, () => {
    const orderNodes = options.orderNodes && ((nodes) => nodes.sort());
    const wheel = new ConsistentHash({ ...options, orderNodes });
    for (const { op, ...step } of steps) {
      if (op === "add") wheel.add(step.node, step.weight, step.points);
      else if (op === "remove") wheel.remove(step.node);
      else {
        const seen = {
          owners: keys.map((key) => wheel.get(key)),
          three: keys.slice(0, 20).map((key) => wheel.get(key, 3)),
          nodes: wheel.getNodes(),
          nodeCount: wheel.nodeCount,
          keyCount: wheel.keyCount,
          firstPoints: wheel.getPoints(wheel.getNodes()[0]) ?? null,
        };
        assert.deepEqual(seen, step);
      }
    }
  });
}
