# Your own pictures at 256 px, on a GPU: `--cfg large --data_dir my_pictures`.
RECIPE: stackgan2
DATASET_NAME: pictures
CONFIG_NAME: large
WORKERS: 4

TREE:
  BASE_SIZE: 64
  BRANCH_NUM: 3

GAN:
  B_CONDITION: auto
  GF_DIM: 64
  DF_DIM: 64
  Z_DIM: 100
  EMBEDDING_DIM: 128
  R_NUM: 2

TRAIN:
  BATCH_SIZE: 24
  MAX_EPOCH: 100000  # So that the steps decide, however few the pictures.
  MAX_STEPS: 200000
  SNAPSHOT_INTERVAL: 2000
  DETACH_CONDITION: true
  EMA:
    RAMP: 0.05
  COEFF:
    KL: 0.5
    UNCOND_LOSS: 1.0
