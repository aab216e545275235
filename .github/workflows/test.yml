name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  suites:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      DROVER_TEST_EDITOR: desktop
    steps:
      - name: Keep line endings as they were committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Give Linux a display, and let the sandbox make namespaces
        if: runner.os == 'Linux'
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          Xvfb :99 -screen 0 1600x1000x24 >/dev/null 2>&1 &
          echo DISPLAY=:99 >>"$GITHUB_ENV"
      - name: Election, store, keepers and process trees
        run: npm test -- test/platforms/
      - name: The editor suites, in desktop VS Code
        if: ${{ !cancelled() }}
        timeout-minutes: 35
        run: npm test -- test/editor/
      - name: The other suites
        if: ${{ !cancelled() }}
        timeout-minutes: 35
        # Many of these tests use sh, /proc or bubblewrap themselves.
        continue-on-error: ${{ runner.os != 'Linux' }}
        run: |
          shopt -s extglob
          npm test -- test/!(editor|platforms)/
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: screenshots-${{ matrix.os }}
          path: .cache/screenshots
          include-hidden-files: true
          if-no-files-found: ignore

  systems:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The system suites need root, mounts and the packages of Debian 12.
    container:
      image: node:22-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: apt-get update && apt-get install --yes maven
      - run: npm run test:systems
        env:
          DROVER_REQUIRE_SYSTEMS: 1
      - run: npm run lint
        if: ${{ !cancelled() }}
