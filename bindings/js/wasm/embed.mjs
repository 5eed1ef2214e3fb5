// Prints a script that holds a WebAssembly file: node embed.mjs FILE
//
// Inside a script, the module loads the same way in Node.js, in browsers and through bundlers. One
// character for each byte compresses far better than base64, and best when the commonest bytes get
// the characters that take one byte of UTF-8.

import { readFileSync } from "node:fs";
import { argv, stdout } from "node:process";

const binary = readFileSync(argv[2]);
const counts = new Uint32Array(256);
for (const byte of binary) counts[byte]++;
const commonestFirst = Array.from(counts.keys()).sort((a, b) => counts[b] - counts[a]);

// These need no escape in a string literal. NUL is left out, since it makes tools see a binary file.
const characters = Array.from({ length: 512 }, (_, code) => String.fromCharCode(code)).filter(
  (character) => !'\0\n\r"\\'.includes(character) && (character < "\x80" || character >= "\xc0"),
);
const alphabet = Array.from(counts.keys(), (byte) => characters[commonestFirst.indexOf(byte)]);

stdout.write(`export const alphabet = "${alphabet.join("")}";\n`);
stdout.write(`export const text = "${Array.from(binary, (byte) => alphabet[byte]).join("")}";\n`);
