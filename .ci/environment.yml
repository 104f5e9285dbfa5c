# For the parity tests, the benchmarks and the Python linters. bertmill itself needs no Python.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - transformers=5.17
  - accelerate
  - h5py
  - protobuf
  - scikit-learn
  - sentencepiece
  - seqeval
  - pytest
  - pytest-xdist
  - cuda-cuobjdump
  - ruff=0.16
  - mypy=1.20
  # conda-forge's TensorBoard cannot be installed beside this PyTorch.
  - pip
  - pip:
      - tensorboard
      # The wheel is one package, where conda-forge's pyarrow brings some 70.
      - pyarrow
      # conda-forge's release does not take this transformers. Its trainer needs datasets.
      - sentence-transformers==6.3.*
      - datasets
