name: Test
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  offline:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, compiler: gcc }
          - { os: macos-latest, compiler: clang }
          - { os: windows-latest, compiler: cl }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      CC: ${{ matrix.compiler }}
      # A missing compiler fails the tests of the kernels, where it would skip them.
      WHETSTONE_REQUIRE_ALL: 1
      # These machines have no Vulkan driver. The job below installs one.
      WHETSTONE_SKIP: vulkan
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - uses: ilammy/msvc-dev-cmd@v1
        if: runner.os == 'Windows'
      - run: npm test

  all-checks:
    runs-on: ubuntu-latest
    # Ubuntu offers Chromium only as a snap, so the checks run in Debian.
    container: node:22-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
