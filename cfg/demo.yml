# A narrow StackGAN++ on birds that the package draws itself. It needs no download.
RECIPE: stackgan2
DATASET_NAME: drawn_birds
CONFIG_NAME: demo
DATA_DIR: builtin:birds
WORKERS: 0

DATA:
  FLIP: false  # The birds all face right, which halves what there is to learn.

TREE:
  BASE_SIZE: 16
  BRANCH_NUM: 3

TEXT:
  ENCODER: words

GAN:
  B_CONDITION: auto
  GF_DIM: 24
  DF_DIM: 8
  Z_DIM: 8
  EMBEDDING_DIM: 32
  R_NUM: 0
  INIT: normal

TRAIN:
  RECONSTRUCTED_SHARE: 1
  BATCH_SIZE: 16
  MAX_STEPS: 1600
  MAX_MINUTES: 4.3
  SNAPSHOT_INTERVAL: 400
  GENERATOR_LR: 3e-3
  DISCRIMINATOR_LR: 1e-3
  DETACH_CONDITION: true
  EMA:
    RAMP: 0.04
  COEFF:
    KL: 0.1
    UNCOND_LOSS: 1.0
    RECONSTRUCTION: 1000
