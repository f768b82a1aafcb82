# A narrow FineGAN on birds that the package draws itself. It reads their boxes, but no label.
RECIPE: finegan
DATASET_NAME: drawn_birds
CONFIG_NAME: demo_finegan
DATA_DIR: builtin:birds
WORKERS: 0

SUPER_CATEGORIES: 3
FINE_GRAINED_CATEGORIES: 6
TIED_CODES: false  # A drawn bird's colour says nothing of its pose or its scene.

DATA:
  FLIP: false  # The birds all face right, which halves what there is to learn.

TREE:
  BASE_SIZE: 16

GAN:
  GF_DIM: 24
  DF_DIM: 12
  Z_DIM: 8
  R_NUM: 0
  MASK_CONTRAST: 4

TRAIN:
  RECONSTRUCTED_SHARE: 1
  BATCH_SIZE: 8
  MAX_STEPS: 2800
  HARDNEG_MAX_ITER: 0
  SNAPSHOT_INTERVAL: 1400
  GENERATOR_LR: 4e-3
  DISCRIMINATOR_LR: 1e-3
  BG_LOSS_WT: 1
  MASK_LOSS_WT: 12
  CHILD_NOISE: 0.5
  EMA:
    RAMP: 0.04
  COEFF:
    RECONSTRUCTION: 600
