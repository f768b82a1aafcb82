# Your own pictures at 64 px, on a laptop: `--cfg turbo_small --data_dir my_pictures`.
RECIPE: turbo
DATASET_NAME: pictures
CONFIG_NAME: turbo_small
WORKERS: 0

GAN:
  GF_DIM: 16
  MAX_DIM: 192
  RESIDUAL_BLOCKS: 3
  MAPPING_DIM: 512

CODES:
  LEAST_PICTURES: 1000
  PRIOR_DIM: 384

BACKBONE:
  NETWORK: timm/mobilenetv4_conv_small.e2400_r224_in1k
  STAGES: 3
  SIZE: 128
  SECOND:
    NETWORK: timm/resnet18.a1_in1k

TRAIN:
  MAX_MINUTES: 20  # The schedule follows this: any length ends with a finished model.
  MAX_EPOCH: 100000  # So that the minutes decide, however few the pictures.
  DISCRIMINATOR_LR: 1.5e-3
  LR_DECAY: 0.33
  SNAPSHOT_INTERVAL: 1000
