# A tag such as v0.2.0 drafts a release: the command, the C library and a wheel for each platform, and one
# jar for them all. A run by hand only keeps them as artifacts.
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

env:
  RUST_VERSION: "1.95"
  MACOSX_DEPLOYMENT_TARGET: "11.0"
  # So that Windows needs no Visual C++ runtime.
  CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static

jobs:
  build:
    name: Build for ${{ matrix.platform }}
    strategy:
      fail-fast: false
      matrix:
        # The names are those by which the jar finds its library. The containers have glibc 2.28.
        include:
          - platform: linux-x86_64
            runner: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - platform: linux-aarch64
            runner: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - { platform: mac-aarch64, runner: macos-15 }
          - { platform: mac-x86_64, runner: macos-15-intel }
          - { platform: windows-x86_64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: ${{ env.RUST_VERSION }}
      - if: ${{ !matrix.container }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: ${{ matrix.container }}
        run: echo /opt/python/cp311-cp311/bin >> "$GITHUB_PATH"
      - name: Build
        run: |
          cargo build --release --locked --package fileset-cli --package fileset-c --package fileset-java
          python -m pip install 'maturin>=1.9,<2'
          maturin build --release --locked --manifest-path crates/python/Cargo.toml --out dist
      - name: Pack
        run: |
          case $PLATFORM in
            linux-*) own=(fileset libfileset.so) java=libfileset_java.so format=gztar ;;
            mac-*) own=(fileset libfileset.dylib) java=libfileset_java.dylib format=gztar ;;
            windows-*) own=(fileset.exe fileset.dll fileset.dll.lib) java=fileset_java.dll format=zip ;;
          esac
          name=fileset-$PLATFORM
          mkdir -p "$name" "natives/$PLATFORM"
          cp "${own[@]/#/target/release/}" crates/c/include/fileset.h README.md LICENSE-* "$name"
          cp "target/release/$java" "natives/$PLATFORM"
          if [[ $PLATFORM == mac-* ]]; then
            install_name_tool -id @rpath/libfileset.dylib "$name/libfileset.dylib"
          fi
          python -c 'import shutil, sys; shutil.make_archive(*sys.argv[1:])' "dist/$name" "$format" . "$name"
      - name: Run the main job from the command and the wheel
        run: |
          tools/first_run command "fileset-$PLATFORM/fileset"
          tools/first_run wheel dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.platform }}
          path: dist
      - uses: actions/upload-artifact@v4
        with:
          name: natives-${{ matrix.platform }}
          path: natives

  jar:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          pattern: natives-*
          path: natives
          merge-multiple: true
      - run: FILESET_JAVA_LIBS=natives crates/java/build
      - uses: actions/upload-artifact@v4
        with:
          name: dist-jar
          path: target/fileset.jar

  try-jar:
    name: Run the jar on ${{ matrix.runner }}
    needs: jar
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/download-artifact@v5
        with:
          name: dist-jar
      - run: tools/first_run jar fileset.jar

  draft:
    if: ${{ github.ref_type == 'tag' }}
    needs: try-jar
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- * > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
