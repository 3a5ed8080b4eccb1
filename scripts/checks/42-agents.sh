# shellcheck shell=bash
# Real coding agents, against a mock model. BELLJAR_ALL_AGENTS=1 adds the three that take longer.
source scripts/checks/common.sh
((EUID == 0)) || skip "a network of the tests' own needs root"
need node:nodejs npm:npm git:git ip:iproute2 openssl:openssl /usr/bin/python3:python3

# Some tests run as an ordinary user, who may not be able to enter the checkout.
agents=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$agents"' EXIT
chmod 755 "$agents"
packages=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4)
only=(--skip real_agents::others::)
if [[ -n ${BELLJAR_ALL_AGENTS:-} ]]; then
  packages+=(@google/gemini-cli@0.72.0 opencode-ai@1.19.5)
  only=()
  need /usr/share/doc/python3-venv:python3-venv
  /usr/bin/python3 -m venv "$agents/python"
  "$agents/python/bin/pip" install --quiet aider-chat==0.86.2
  mkdir "$agents/bin"
  ln -s ../python/bin/aider "$agents/bin"
fi
npm install --global --prefix "$agents" --no-audit --no-fund --loglevel=error \
  --allow-scripts=@anthropic-ai/claude-code,opencode-ai "${packages[@]}"

BELLJAR_TEST_AGENTS=$agents/bin cargo test --locked --workspace --test suite -- real_agents:: "${only[@]}"
