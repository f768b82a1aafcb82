# Makes features of rare relations: `--cfg feature_transfer --data_dir relations.h5`.
RECIPE: feature_transfer
DATASET_NAME: relations
CONFIG_NAME: feature_transfer
