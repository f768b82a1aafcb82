# A narrow VHE-GAN with one layer of topics, on birds that the package draws itself.
RECIPE: vhe
CONFIG_NAME: demo_vhe
DATASET_NAME: drawn_birds
DATA_DIR: builtin:birds
WORKERS: 0

DATA:
  FLIP: false

TREE:
  BASE_SIZE: 16
  BRANCH_NUM: 3

TEXT:
  Theta1_DIMENSION: 32
  WORD_PAIRS: true  # Single words cannot tell a red bird with blue wings from the reverse.

IMAGE:
  ENCODER: small

GAN:
  GF_DIM: 24
  DF_DIM: 8
  Z_DIM: 8
  R_NUM: 0
  INIT: normal

TRAIN:
  RECONSTRUCTED_SHARE: 1
  BATCH_SIZE: 16
  MAX_STEPS: 2000
  MAX_MINUTES: 8.5
  SNAPSHOT_INTERVAL: 400
  GENERATOR_LR: 3e-3
  DISCRIMINATOR_LR: 1e-3
  ENCODER_LR: 3e-3
  JOINT: false  # Or the reconstruction loss fills the topics with what no caption says.
  EMA:
    RAMP: 0.04
  COEFF:
    KL_theta1_LOSS: 0.1
    UNCOND_LOSS: 1.0
    RECONSTRUCTION: 1000
