# A narrow StackGAN on birds that the package draws itself: Stage I at 16 px, then Stage II at 64.
RECIPE: stackgan1
DATASET_NAME: drawn_birds
CONFIG_NAME: stackgan1
DATA_DIR: builtin:birds
WORKERS: 0
STAGE: 2
IMSIZE: 64
Z_DIM: 8

DATA:
  FLIP: false

TEXT:
  ENCODER: words

GAN:
  GF_DIM: 32
  DF_DIM: 16
  CONDITION_DIM: 64
  R_NUM: 1

TRAIN:
  RECONSTRUCTED_SHARE: 1
  BATCH_SIZE: 16
  MAX_STEPS: 700
  MAX_MINUTES: 4.5
  GENERATOR_LR: 2e-3
  DISCRIMINATOR_LR: 1e-3
  LR_DECAY_EPOCH: 2
  EMA:
    DECAY: 0.999
    RAMP: 0.05
  COEFF:
    KL: 0.2
    RECONSTRUCTION: 600
