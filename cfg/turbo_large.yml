# Your own pictures at 256 px, on a GPU: `--cfg turbo_large --data_dir my_pictures`.
RECIPE: turbo
DATASET_NAME: pictures
CONFIG_NAME: turbo_large
WORKERS: 8
IMSIZE: 256

GAN:
  GF_DIM: 64
  MAX_DIM: 512
  RESIDUAL_BLOCKS: 3
  MAPPING_DIM: 512
  REFINER_DIM: 64
  DF_DIM: 128

CODES:
  LEAST_PICTURES: 1000
  PRIOR_DIM: 384

BACKBONE:
  NETWORK: timm/mobilenetv4_conv_small.e2400_r224_in1k
  STAGES: 3
  SIZE: 256
  SECOND:
    NETWORK: timm/resnet18.a1_in1k

TRAIN:
  MAX_MINUTES: 60  # The schedule follows this: any length ends with a finished model.
  MAX_EPOCH: 100000  # So that the minutes decide, however few the pictures.
  BATCH_SIZE: 32
  DISCRIMINATOR_LR: 1.5e-3
  REFINE_AFTER: 0.05
  LR_DECAY: 0.33
  SNAPSHOT_INTERVAL: 5000
