# A narrow AttnGAN on birds that the package draws itself. It trains DAMSM first, with no download.
RECIPE: attngan
DATASET_NAME: drawn_birds
CONFIG_NAME: demo_attngan
DATA_DIR: builtin:birds
WORKERS: 0

DATA:
  FLIP: false

TREE:
  BASE_SIZE: 16
  BRANCH_NUM: 2

IMAGE:
  ENCODER: small

TEXT:
  EMBEDDING_DIM: 64

GAN:
  GF_DIM: 16
  DF_DIM: 16
  Z_DIM: 32
  CONDITION_DIM: 32
  R_NUM: 1

PRETRAIN:
  BATCH_SIZE: 24
  MAX_EPOCH: 3

TRAIN:
  BATCH_SIZE: 12
  MAX_STEPS: 1750
  GENERATOR_LR: 1e-3
  DISCRIMINATOR_LR: 1e-3
  EMA:
    RAMP: 0.03
  CLASS_MASK: false  # A class is only a body colour, and wings should count too.
  SMOOTH:
    GAMMA1: 4.0
    LAMBDA: 0.5
