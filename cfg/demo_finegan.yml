# A narrow FineGAN on birds that the package draws itself. It reads their boxes, but no label.
RECIPE: finegan
DATASET_NAME: drawn_birds
CONFIG_NAME: demo_finegan
DATA_DIR: builtin:birds
WORKERS: 0

SUPER_CATEGORIES: 2
FINE_GRAINED_CATEGORIES: 6

TREE:
  BASE_SIZE: 16

GAN:
  GF_DIM: 16
  DF_DIM: 16
  Z_DIM: 32
  R_NUM: 0
  MASK_CONTRAST: 4

TRAIN:
  BATCH_SIZE: 8
  MAX_STEPS: 1500
  HARDNEG_MAX_ITER: 30
  SNAPSHOT_INTERVAL: 750
  GENERATOR_LR: 2e-3
  DISCRIMINATOR_LR: 2e-3
  BG_LOSS_WT: 2
  MASK_LOSS_WT: 2
  CHILD_NOISE: 0.5
  INFO_LOSS_WT: 2
  EMA:
    RAMP: 0.03
