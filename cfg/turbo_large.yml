# Your own pictures at 256 px, on a GPU: `--cfg turbo_large --data_dir my_pictures`.
RECIPE: turbo
DATASET_NAME: pictures
CONFIG_NAME: turbo_large
WORKERS: 8
IMSIZE: 256

GAN:
  GF_DIM: 16
  MAX_DIM: 256
  DF_DIM: 128
  Z_DIM: 64

BACKBONE:
  STAGES: 3

TRAIN:
  BATCH_SIZE: 32
  MAX_EPOCH: 100000  # So that the steps decide, however few the pictures.
  MAX_STEPS: 100000
  SNAPSHOT_INTERVAL: 5000
