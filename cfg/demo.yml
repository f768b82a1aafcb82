# A narrow StackGAN++ on birds that the package draws itself. It needs no download.
RECIPE: stackgan2
DATASET_NAME: drawn_birds
CONFIG_NAME: demo
DATA_DIR: builtin:birds
WORKERS: 0

TREE:
  BASE_SIZE: 16
  BRANCH_NUM: 3

TEXT:
  ENCODER: words

GAN:
  B_CONDITION: auto
  GF_DIM: 16
  DF_DIM: 12
  Z_DIM: 32
  EMBEDDING_DIM: 32
  R_NUM: 1

TRAIN:
  BATCH_SIZE: 16
  MAX_STEPS: 1000
  MAX_MINUTES: 4
  SNAPSHOT_INTERVAL: 500
  GENERATOR_LR: 1e-3
  DISCRIMINATOR_LR: 1e-3
  DETACH_CONDITION: true
  EMA:
    RAMP: 0.03
  COEFF:
    KL: 0.1
    UNCOND_LOSS: 1.0

SCORE: {FEATURES: pixels}
