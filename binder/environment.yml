name: nbreg
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
