// The build writes module.js.

/** The WebAssembly module: each character's code is a byte plus `offset`. */
export const text: string;
export const offset: number;
