# Builds the wheels and the sdist, runs each, and attaches them to a draft release for a tag.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUST: "1.94"

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        # Each is built on its own kind of machine, so that it can be run there too.
        include:
          - { runner: ubuntu-24.04, target: x86_64 }
          - { runner: ubuntu-24.04-arm, target: aarch64 }
          - { runner: macos-15-intel, target: x86_64 }
          - { runner: macos-15, target: aarch64 }
          - { runner: windows-2025, target: x64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: |
            3.11
            3.12
            3.13
            3.14
            3.15
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2014"
          rust-toolchain: ${{ env.RUST }}
          args: --release --locked --out dist
      - name: Install and run the wheel on each Python
        shell: bash
        run: |
          python -m pip install uv
          for version in 3.11 3.12 3.13 3.14 3.15; do
            uv run --no-project --python "$version" --with dist/*.whl python -I -Werror .ci/smoke_test.py
          done
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.runner }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          rust-toolchain: ${{ env.RUST }}
          args: --out dist
      - name: Install and run the sdist
        run: |
          rustup default "$RUST"
          python -m pip install dist/*.tar.gz
          python -I -Werror .ci/smoke_test.py
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [wheel, sdist]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
