# The text and image autoencoders on CUB at 64 px. It reads data/birds/birds.en.vec if that is there.
RECIPE: cycle
CONFIG_NAME: cycle
DATASET_NAME: birds
DATA_DIR: data/birds
WORKERS: 4
IMSIZE: 64
Z_DIM: 100

TRAIN:
  BATCH_SIZE: 64
  MAX_EPOCH: 600
  LR_DECAY_EPOCH: 100
  SNAPSHOT_INTERVAL: 10
  COEFF:
    KL: 2.0

GAN:
  CONDITION_DIM: 300
  DF_DIM: 96
  GF_DIM: 192
