import { createRequire } from "node:module";
import { URL } from "node:url";

// scripts/setup installs the tools in build/node, where `import` does not look.
const require = createRequire(new URL("build/node/", import.meta.url));

export default [
  { ignores: ["build*/"] },
  require("@eslint/js").configs.recommended,
  {
    // The package runs in Node.js and in browsers, so it may use only what both have.
    files: ["bindings/js/src/*.js"],
    languageOptions: {
      globals: {
        TextDecoder: "readonly",
        TextEncoder: "readonly",
        WebAssembly: "readonly",
      },
    },
  },
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
