// The build writes module.js.

/** The WebAssembly module, one character for each byte. */
export const text: string;
/** The character that stands for each of the 256 bytes. All have codes under 512. */
export const alphabet: string;
