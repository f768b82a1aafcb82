# Your own pictures at 64 px, on a laptop: `--cfg turbo_small --data_dir my_pictures`.
RECIPE: turbo
DATASET_NAME: pictures
CONFIG_NAME: turbo_small
WORKERS: 0

TRAIN:
  MAX_EPOCH: 100000  # So that the minutes decide, however few the pictures.
  MAX_MINUTES: 20
  SNAPSHOT_INTERVAL: 1000

SCORE:
  FEATURES: pixels
