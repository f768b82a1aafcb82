# Ten to a hundred of your own pictures, in five minutes: `--cfg tune --data_dir my_pictures`.
# The generator's sizes come from the model. For StyleGAN2 there is `tune_stylegan2`.
RECIPE: turbo
DATASET_NAME: pictures
CONFIG_NAME: tune
WORKERS: 0
IMSIZE: 256

GAN:
  REFINER_DIM: 32  # For a model of 64 px, which grows.

CODES:
  BLEND: 0.6
  GUIDANCE: 1  # So few captions teach the prior too little to exaggerate.

BACKBONE:
  NETWORK: timm/mobilenetv4_conv_small.e2400_r224_in1k
  STAGES: 3
  SIZE: 128
  SECOND:
    NETWORK: timm/resnet18.a1_in1k

TUNE:
  MAX_COPIES: 0.25

TRAIN:
  NET_G: flowers
  MAX_MINUTES: 5
  MAX_EPOCH: 100000  # So that the minutes decide, however few the pictures.
  GENERATOR_LR: 7.0e-4
  DISCRIMINATOR_LR: 3.0e-3
  LR_DECAY: 0.33
  SNAPSHOT_INTERVAL: 100  # Copies are counted at each.
  COEFF:
    THUMBNAIL: 0  # It would teach each picture by heart.

SCORE:
  SAMPLES: 32
  INTERVAL: 100000  # A handful of held-out pictures cannot rank close snapshots.
