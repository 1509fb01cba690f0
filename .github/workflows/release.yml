# Builds the command and the wheel for each system, and the page. A tag such as v0.2.0 makes a draft release of them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  command:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A binary needs a C library as new as the one it was built with, so these are the oldest runners.
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          # With the C runtime inside, users need not install Visual C++'s.
          - { target: x86_64-pc-windows-msvc, runner: windows-2022, flags: -C target-feature=+crt-static }
    runs-on: ${{ matrix.runner }}
    env:
      RUSTFLAGS: ${{ matrix.flags }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: cargo test --locked
      - run: cargo build --locked --release --package ggufix-cli
      - run: .ci/pack target/release ${{ matrix.target }} dist
      - uses: actions/upload-artifact@v4
        with:
          name: command-${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: "2_28"
      - name: Try the wheel
        run: |
          python -m pip install dist/*.whl
          cd "$RUNNER_TEMP"
          ggufix sample sample.gguf
          python -c 'import ggufix; ggufix.fix("sample.gguf", "fixed.gguf")'
          ggufix check fixed.gguf
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  page:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install stable --profile minimal --target wasm32-unknown-unknown && rustup default stable
      - run: cargo xtask web
      - uses: actions/upload-artifact@v4
        with:
          name: page
          path: target/web/ggufix.html
          if-no-files-found: error

  release:
    needs: [command, wheel, page]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: sha256sum -- * > ../SHA256SUMS && mv ../SHA256SUMS .
        working-directory: dist
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/*
      - if: github.ref_type == 'tag'
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
