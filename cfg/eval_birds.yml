# Draw every test caption of CUB with a StackGAN++ generator.
CONFIG_NAME: 3stages
DATASET_NAME: birds
EMBEDDING_TYPE: cnn-rnn
DATA_DIR: data/birds
WORKERS: 1

TREE:
  BRANCH_NUM: 3

TRAIN:
  FLAG: false
  NET_G: models/birds_3stages/netG_210000.pth
  BATCH_SIZE: 24

TEST:
  B_EXAMPLE: false

GAN:
  EMBEDDING_DIM: 128
  DF_DIM: 64
  GF_DIM: 64
  Z_DIM: 100
  R_NUM: 2
  B_CONDITION: true
