# Feature transfer on 32 values that the package makes up itself, whose rule is known.
RECIPE: feature_transfer
DATASET_NAME: relations
CONFIG_NAME: demo_feature_transfer
DATA_DIR: builtin:relations
WORKERS: 0

GAN:
  GF_DIM: 256
  DF_DIM: 64
  DROPOUT: 0
  Z_DROPOUT: 0
  LINEAR_OUTPUT: true

TRAIN:
  MAX_EPOCH: 40
  LR: 1e-2
  LR_DECAY_EPOCH: 7
