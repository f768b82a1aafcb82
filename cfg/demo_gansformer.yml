# A narrow GANsformer whose two components share out two drawn squares.
RECIPE: gansformer
CONFIG_NAME: demo_gansformer
DATASET_NAME: two_squares
DATA_DIR: builtin:two_squares
WORKERS: 0
IMSIZE: 16

ATTENTION:
  COMPONENTS: 2

GAN:
  GF_DIM: 16
  DF_DIM: 16
  MAX_DIM: 32
  Z_DIM: 10
  W_DIM: 32
  MAPPING_LAYERS: 2
  MAPPING_RATE: 0.3

TRAIN:
  BATCH_SIZE: 16
  KIMG: 36
  SNAPSHOT_KIMG: 12
  GENERATOR_LR: 0.02
  DISCRIMINATOR_LR: 0.01
  PENALTY_INTERVAL: 8
  STYLE_MIXING: 0
  EMA:
    RAMP: 0.04
  COEFF:
    R1: 0.3
    PATH_LENGTH: 0
    RECONSTRUCTION: 40  # A discriminator alone needs far longer to teach a square.
