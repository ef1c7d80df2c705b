name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages, as root.
    container: rust:bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Install Python
        run: apt-get update -q && apt-get install -y -q --no-install-recommends python3-venv python3-dev
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
