name: Wheel

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip wheel . --no-deps -w dist -C glibc=2.28
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
