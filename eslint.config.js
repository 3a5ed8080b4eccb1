import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target"]),
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  // Each of these declares one function, which an engine evaluates as a script.
  { files: ["crates/script/src/js/*.js"], languageOptions: { sourceType: "script" } },
  { files: ["**/*.{ts,mts,cts}"], extends: [typescript.configs.recommended] },
);
