# Unconditional StackGAN++ on LSUN churches, at 256 px.
CONFIG_NAME: 3stages_color
DATASET_NAME: church_outdoor
DATA_DIR: data/lsun
WORKERS: 4

TREE:
  BRANCH_NUM: 3

TRAIN:
  FLAG: true
  NET_G: ''
  NET_D: ''
  BATCH_SIZE: 24
  MAX_EPOCH: 50
  SNAPSHOT_INTERVAL: 2000
  DISCRIMINATOR_LR: 0.0002
  GENERATOR_LR: 0.0002
  COEFF:
    COLOR_LOSS: 50.0

GAN:
  DF_DIM: 64
  GF_DIM: 64
  Z_DIM: 100
  R_NUM: 2
  B_CONDITION: false
