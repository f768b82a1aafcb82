# A narrow FineGAN that grows from 16 to 32 px, on birds that the package draws itself.
RECIPE: finegan_progressive
CONFIG_NAME: demo_finegan_progressive
DATASET_NAME: drawn_birds
DATA_DIR: builtin:birds
WORKERS: 0

SUPER_CATEGORIES: 2
FINE_GRAINED_CATEGORIES: 6

GAN:
  FIRST_SIZE: 16
  GF_DIM: 32
  DF_DIM: 8
  Z_DIM: 32
  R_NUM: 0
  MASK_CONTRAST: 4

TRAIN:
  END_DEPTH: 1
  BATCHSIZE_PER_DEPTH: [12, 8]
  BLEND_EPOCHS_PER_DEPTH: [0, 2]
  STABLE_EPOCHS_PER_DEPTH: [6, 3]
  PAD: [2, 1]
  GENERATOR_LR: 1e-3
  DISCRIMINATOR_LR: 1e-3
  BG_LOSS_WT_GLB: 0.5
  BG_LOSS_WT_LCL: 2
  MASK_LOSS_WT: 1
  CHILD_NOISE: 0.5
  EMA:
    RAMP: 0.03
