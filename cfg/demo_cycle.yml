# Narrow text and image autoencoders, on birds that the package draws itself.
RECIPE: cycle
CONFIG_NAME: demo_cycle
DATASET_NAME: drawn_birds
DATA_DIR: builtin:birds
WORKERS: 0
IMSIZE: 32
Z_DIM: 8

DATA:
  FLIP: false

TEXT:
  WORDS_NUM: 18

GAN:
  GF_DIM: 48
  DF_DIM: 16
  CONDITION_DIM: 48
  LATENT_DF_DIM: 64

TRAIN:
  RECONSTRUCTED_SHARE: 1
  BATCH_SIZE: 16
  MAX_STEPS: 3000
  MAX_MINUTES: 8.5
  SNAPSHOT_INTERVAL: 4
  LR_DECAY_EPOCH: 4
  GENERATOR_LR: 3e-3
  DISCRIMINATOR_LR: 1e-3
  TEXT_LR: 2e-3
  IMAGE_OPTIMISER: adam
  EMA:
    DECAY: 0.999
    RAMP: 0.02
  COEFF:
    KL: 0.2
    RECONSTRUCTION: 300  # With much more, the noise takes over the colours.
    REALTXT: 1
