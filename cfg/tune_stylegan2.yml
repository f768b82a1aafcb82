# A StyleGAN2 run or NVIDIA's snapshot, on ten to a hundred pictures, with FSGAN's settings:
# `--cfg tune_stylegan2 --data_dir my_pictures --set TRAIN.NET_G=MODEL`. The sizes come from the model.
RECIPE: stylegan2
DATASET_NAME: pictures
CONFIG_NAME: tune_stylegan2

GAN:
  CONDITION: auto

TUNE:
  SINGULAR: synthesis, D
  MAX_COPIES: 0.25

TRAIN:
  BATCH_SIZE: 16
  KIMG: 30
  SNAPSHOT_KIMG: 2  # Copies are counted at each.
  EMA:
    RAMP: 0.05

SCORE:
  INTERVAL: 100000  # A handful of held-out pictures cannot rank close snapshots.
