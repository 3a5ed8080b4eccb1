# shellcheck shell=bash
# Tests the Python package as it is installed, and passes Deep Agents' conformance suite with it.
source scripts/checks/common.sh
need git:git openssl:openssl /usr/bin/python3:python3
jupyter_kernels

if [[ -z ${BELLJAR_BIN:-} ]]; then
  cargo build --locked --workspace
  export BELLJAR_BIN=$PWD/target/debug/belljar
fi
# An environment of its own, since the framework brings a hundred packages.
python_tools uv
environment=$TOOLS/python-sdk
uv venv --quiet --allow-existing "$environment"
uv pip install --quiet --python "$environment" --reinstall-package belljar-sdk \
  './sdk/python[deepagents]' --group sdk/python/pyproject.toml:dev
PATH=$environment/bin:$PATH

cd sdk/python || exit
python generate.py --check
mypy
# Tracing would send the tests' commands to LangSmith, and no plugin is needed but these.
export LANGSMITH_TRACING=false LANGCHAIN_TRACING_V2=false PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
pytest=(pytest -p pytest_asyncio.plugin -p pytest_timeout -p no:cacheprovider --quiet)
"${pytest[@]}"
# Seven of the suite's tests describe this release of the framework, and no later one.
uv pip install --quiet --python "$environment" 'deepagents==0.6.12'
"${pytest[@]}" tests/test_deepagents.py
