# The paper's largest configuration, at 1024 px. Give it pictures with --data_dir.
RECIPE: stylegan2
DATASET_NAME: pictures
CONFIG_NAME: stylegan2_1024
IMSIZE: 1024

GAN:
  CONDITION: none
  GF_DIM: 32
  DF_DIM: 32

TRAIN:
  BATCH_SIZE: 4  # The paper has 32 pictures a step: on 8 GPUs, set ACCUMULATE to 1.
  ACCUMULATE: 8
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
