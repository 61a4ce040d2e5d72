# Untested: this workflow has never run on GitHub. docs/packages.md lists the tested platforms.
# It uploads the packages as artifacts and publishes no release; see "Licences" in that document.
name: Packages

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu, because a package requires at least the build machine's glibc version.
        runner: [windows-2025, ubuntu-22.04, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: astral-sh/setup-uv@v6

      - name: Install NSIS
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          choco install nsis --yes --no-progress
          Add-Content $env:GITHUB_PATH "${env:ProgramFiles(x86)}\NSIS"
      - name: Install the libraries that Qt links
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes libegl1 libgl1 libxkbcommon-x11-0 \
            libxcb-{cursor0,icccm4,image0,keysyms1,render-util0,shape0}

      - run: uv run --no-managed-python --no-dev --group package scripts/packaging/build_package.py
      - uses: actions/upload-artifact@v4
        with:
          name: stockmap-${{ matrix.runner }}
          path: dist/
          compression-level: 0
          if-no-files-found: error
