# shellcheck shell=bash
source scripts/checks/common.sh
need node:nodejs npm:npm

npm ls >/dev/null 2>&1 || npm install --ignore-scripts --no-audit --no-fund --loglevel=error
node_modules/.bin/eslint --max-warnings 0 .
node_modules/.bin/prettier --check --log-level warn \
  '{sdk,examples}/typescript/**/*.ts' 'console/**/*.{ts,tsx,js,css}' 'crates/e2b/**/*.js' \
  '!**/{dist/**,openapi.ts}'
