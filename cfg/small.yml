# Your own pictures at 64 px, on a laptop: `--cfg small --data_dir my_pictures`.
RECIPE: stackgan2
DATASET_NAME: pictures
CONFIG_NAME: small
WORKERS: 1

TREE:
  BASE_SIZE: 16
  BRANCH_NUM: 3

GAN:
  B_CONDITION: auto
  GF_DIM: 24
  DF_DIM: 12
  Z_DIM: 32
  EMBEDDING_DIM: 32
  R_NUM: 0
  INIT: normal

TRAIN:
  BATCH_SIZE: 16
  MAX_EPOCH: 100000  # So that the minutes decide, however few the pictures.
  MAX_MINUTES: 30
  SNAPSHOT_INTERVAL: 500
  GENERATOR_LR: 1e-3
  DISCRIMINATOR_LR: 7e-4
  DETACH_CONDITION: true
  EMA:
    RAMP: 0.05
  COEFF:
    KL: 0.1
    RECONSTRUCTION: 120
    UNCOND_LOSS: 1.0

SCORE:
  INTERVAL: 1000  # Its steps are so cheap that scoring every snapshot would be felt.
