# The quick tests and a student's install, on each system. Neither uses make.
# The quick tests also run at the lowest versions. The slow tests, the linters and Wine are in .ci/run.
name: Systems

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-latest]
        python: ["3.10", "3.x"] # the oldest that we support, and the newest
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest -n 2 --dist worksteal -m "not slow"

  lowest:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - run: bash .ci/lowest

  handout:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: windows-latest, shell: cmd }
          - { os: windows-latest, shell: powershell }
          - { os: macos-latest, shell: "zsh -e {0}" }
          - { os: ubuntu-latest, shell: bash }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: ${{ matrix.shell }}
    # One command to a step, because cmd and PowerShell go on after one that fails.
    steps:
      - uses: actions/checkout@v5
        with:
          path: checkout
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install ./checkout
      - run: minitransformer lessons "my class" --handout
      - run: python -m pip uninstall --yes minitransformer
      - name: Find the pip line in the hand-out's read-me
        id: readme
        shell: python
        run: |
          import os, pathlib, re
          text = pathlib.Path("my class/README.txt").read_text("utf-8")
          with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as output:
              print("line=" + re.search("python -m pip install .*", text)[0], file=output)
      - name: Run that line as it stands
        run: ${{ steps.readme.outputs.line }}
        working-directory: my class
      - run: python -m jupyterlab --version
      - run: minitransformer demo
      - name: Run lesson 5, with its checks, in a real kernel
        run: python -m minitransformer.course run 5
      - run: minitransformer lessons slides --slides
