/** The WebAssembly module in base64. The build writes module.js. */
export const base64: string;
