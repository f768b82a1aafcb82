# A duplex GANsformer of 256 px with 16 components, for a GPU. Give it pictures with --data_dir.
RECIPE: gansformer
DATASET_NAME: pictures
CONFIG_NAME: gansformer
IMSIZE: 256

ATTENTION:
  KIND: duplex
  COMPONENTS: 16

GAN:
  Z_DIM: 512
  W_DIM: 32

TRAIN:
  KIMG: 25000
  SNAPSHOT_KIMG: 200
