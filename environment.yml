# Every tool that a build from source needs:
#   conda env create -f environment.yml && conda activate mctiny
name: mctiny
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs>=20.19
  - cmake>=3.20
  - ninja
  - c-compiler
  - rust # for cargo, which fetches the C sources of PQClean and libsodium
  - go-nocgo>=1.26
  - emscripten=4.0.9
  - pkg-config
  - pip # for releases, where it fetches Zig
