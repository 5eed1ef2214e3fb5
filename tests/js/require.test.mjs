import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { features } from "node:process";
import { test } from "node:test";

import * as imported from "keywheel";

const skip = !features.require_module && "this Node.js cannot require ES modules";

test("require gives ConsistentHash, with every export as a property", { skip }, () => {
  const Required = createRequire(import.meta.url)("keywheel");
  assert.equal(Required, imported.ConsistentHash);
  assert.equal(new Required().add("a").get("k"), "a");
  assert.equal(new Required.Ring(["b"]).locate("k"), "b");
  assert.deepEqual({ ...Required }, { ...imported });
});
