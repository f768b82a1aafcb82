# A narrow S2IGAN with all three extra losses, on birds that the package draws itself.
RECIPE: s2igan
CONFIG_NAME: demo_s2igan
DATASET_NAME: drawn_birds
DATA_DIR: builtin:birds
WORKERS: 0

DATA:
  FLIP: false

TREE:
  BASE_SIZE: 16
  BRANCH_NUM: 3

TEXT:
  ENCODER: words

IMAGE:
  ENCODER: small

GAN:
  GF_DIM: 24
  DF_DIM: 8
  Z_DIM: 8
  EMBEDDING_DIM: 32
  R_NUM: 0
  INIT: normal

PRETRAIN:
  BATCH_SIZE: 24
  MAX_EPOCH: 2

TRAIN:
  BATCH_SIZE: 16
  MAX_EPOCH: 6
  MAX_MINUTES: 8
  SAVE_EPOCH: 2
  GENERATOR_LR: 3e-3
  DISCRIMINATOR_LR: 1e-3
  DETACH_CONDITION: true
  EMA:
    RAMP: 0.04
  COEFF:
    KL: 0.1
    UNCOND_LOSS: 1.0
    RECONSTRUCTION: 1000
    MD_LOSS: 1.0
    CONTENTCONSIST_LOSS: 0.2
    SEMANTICONSIST_LOSS: 0.2
