# An encoder for the generator of demo_stylegan2, whose run it takes: --set TRAIN.NET_G=RUN
RECIPE: inverter
DATASET_NAME: drawn_birds
CONFIG_NAME: demo_inverter
DATA_DIR: builtin:birds
WORKERS: 0

DATA:
  FLIP: false
  ZOOM: 1.1875

ENCODER:
  DIM: 8
  MAX_DIM: 48

TRAIN:
  BATCH_SIZE: 8
  MAX_STEPS: 1500
  MAX_MINUTES: 2
  SNAPSHOT_INTERVAL: 500
  ENCODER_LR: 0.01
  LR_DECAY_STEPS: 200
  COEFF:
    PERCEPTUAL: 0  # Pixels say enough about these birds, and need no download.
    ADVERSARIAL: 0
    STYLES: 0.03

# The rest is only for the generator that trains first when none is named.
IMSIZE: 32
GAN:
  GF_DIM: 16
  DF_DIM: 16
  MAX_DIM: 64
  Z_DIM: 16
  W_DIM: 64
  MAPPING_LAYERS: 2
