# Small encoders that match captions to birds that the package draws itself. It needs no download.
RECIPE: damsm
DATASET_NAME: drawn_birds
CONFIG_NAME: demo_damsm
DATA_DIR: builtin:birds
WORKERS: 0

TREE:
  BASE_SIZE: 32

IMAGE:
  ENCODER: small

TEXT:
  EMBEDDING_DIM: 64

TRAIN:
  BATCH_SIZE: 24
  MAX_EPOCH: 3
  ENCODER_LR: 2e-3
  CLASS_MASK: false  # A class is only a body colour, and wings should count too.
  SMOOTH:
    GAMMA1: 4.0
