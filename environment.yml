# All that bertmill needs to build and run on CPUs, with no administrator. docs/building.md adds CUDA to it.
name: bertmill
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - make
  - autoconf
  - automake
  - autoconf-archive
  - pkg-config
  - openmpi
  - hdf5=*=mpi_openmpi*
  - openblas=*=*openmp*
  - jansson
  - libutf8proc
  - pcre2
  - xxhash
  - zlib
  - bzip2
  - liblzma-devel
  - zstd
  - snappy
  - lz4-c
  - brotli
  - check
