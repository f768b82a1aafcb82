# The paper's largest configuration, at 256 px. Give it pictures with --data_dir.
RECIPE: stylegan2
DATASET_NAME: pictures
CONFIG_NAME: stylegan2_256
IMSIZE: 256

GAN:
  CONDITION: none
  GF_DIM: 128
  DF_DIM: 128

TRAIN:
  BATCH_SIZE: 32  # The paper has 32 pictures a step, over all devices.
  KIMG: 25000
  SNAPSHOT_KIMG: 200
  GENERATOR_LR: 0.002
  DISCRIMINATOR_LR: 0.002
  STYLE_MIXING: 0.9
  PENALTY_INTERVAL: 16
  PATH_LENGTH_INTERVAL: 4
  EMA:
    HALF_LIFE: 10
  COEFF:
    R1: 10
    PATH_LENGTH: 2
