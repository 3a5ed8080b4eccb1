import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target", "sdk/typescript/dist", "sdk/typescript/src/openapi.ts"]),
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  // Each of these declares one function, which an engine evaluates as a script.
  { files: ["crates/script/src/js/*.js"], languageOptions: { sourceType: "script" } },
  { files: ["**/*.{ts,tsx,mts,cts}"], extends: [typescript.configs.recommended] },
  {
    files: ["sdk/typescript/src/**/*.ts", "console/src/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-module-boundary-types": "error",
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }],
      // An aborted call rejects with its signal's reason, whatever that is.
      "@typescript-eslint/prefer-promise-reject-errors": ["error", { allowThrowingUnknown: true }],
    },
  },
);
