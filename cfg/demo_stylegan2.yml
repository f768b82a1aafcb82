# A narrow StyleGAN2 on birds that the package draws itself. It needs no download.
RECIPE: stylegan2
DATASET_NAME: drawn_birds
CONFIG_NAME: demo_stylegan2
DATA_DIR: builtin:birds
WORKERS: 0
IMSIZE: 32

DATA:
  FLIP: false  # The birds all face right, which halves what there is to learn.
  ZOOM: 1.1875  # As in the stacked recipes, so that the birds fill as much of the picture.

TEXT:
  ENCODER: words

GAN:
  CONDITION: auto
  GF_DIM: 16
  DF_DIM: 16
  MAX_DIM: 64
  Z_DIM: 16
  W_DIM: 64
  MAPPING_LAYERS: 2
  MAPPING_RATE: 0.3

TRAIN:
  RECONSTRUCTED_SHARE: 1
  BATCH_SIZE: 16
  KIMG: 56
  MAX_MINUTES: 14
  SNAPSHOT_KIMG: 8
  GENERATOR_LR: 0.02
  DISCRIMINATOR_LR: 0.01
  STYLE_MIXING: 0.2
  PATH_LENGTH_INTERVAL: 16
  EMA:
    RAMP: 0.04
  COEFF:
    R1: 0.1
    PATH_LENGTH: 0.5
    MISMATCH: 1.0
    RECONSTRUCTION: 300  # Without it, so short a run draws one bird for each caption.
