# Draw from an unconditional StackGAN++ generator. No data is read.
CONFIG_NAME: 3stages_color
DATASET_NAME: dog
DATA_DIR: data/imagenet
WORKERS: 4

TREE:
  BRANCH_NUM: 3

TRAIN:
  FLAG: false
  NET_G: models/dog_3stages_color/netG_600000.pth
  BATCH_SIZE: 24

TEST:
  B_EXAMPLE: false
  SAMPLE_NUM: 100

GAN:
  EMBEDDING_DIM: 128
  DF_DIM: 64
  GF_DIM: 64
  Z_DIM: 100
  R_NUM: 2
  B_CONDITION: false
