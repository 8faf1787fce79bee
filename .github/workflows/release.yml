name: Release
on:
  push:
    tags: ['v*']
  workflow_dispatch:

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu, so that the kernels load with an older C library too.
          - { os: ubuntu-22.04, compiler: gcc }
          - { os: macos-latest, compiler: clang }
          - { os: macos-15-intel, compiler: clang }
          - { os: windows-latest, compiler: cl }
    runs-on: ${{ matrix.os }}
    env:
      CC: ${{ matrix.compiler }}
      # A missing compiler fails the tests of the kernels, where it would skip them.
      WHETSTONE_REQUIRE_ALL: 1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: ilammy/msvc-dev-cmd@v1
        if: runner.os == 'Windows'
      - run: npm test -- tests/unit/tensor/kernels.test.ts tests/recovery/home.test.ts
      - run: npm run package
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/Whetstone-*
          if-no-files-found: error

  draft:
    needs: package
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
