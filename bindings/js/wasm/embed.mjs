// Prints a script that holds a WebAssembly file: node embed.mjs FILE
//
// Inside a script, the module loads the same way in Node.js, in browsers and through bundlers. One
// character for each byte compresses far better than base64, and the offset keeps the commonest
// bytes clear of characters that need escapes.

import { readFileSync } from "node:fs";
import { argv, stdout } from "node:process";

const offset = 35;
const text = Array.from(readFileSync(argv[2]), (byte) => String.fromCharCode(byte + offset));
stdout.write(`export const offset = ${offset};\n`);
stdout.write(`export const text = ${JSON.stringify(text.join(""))};\n`);
