// What require("keywheel") gives: the class itself, as npm's consistent-hash does, with the
// package's exports as its properties.

import * as keywheel from "./index.js";

const exported = Object.assign(keywheel.ConsistentHash, keywheel);

// Node.js reads the first of these, and bundlers the others.
export { exported as "module.exports", exported as default };
export * from "./index.js";
