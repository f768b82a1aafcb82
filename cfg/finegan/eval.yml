# Draw one bird with a FineGAN generator, and write each of its layers.
DATASET_NAME: birds
SAVE_DIR: output/
WORKERS: 1

SUPER_CATEGORIES: 20
FINE_GRAINED_CATEGORIES: 200
TIED_CODES: true
TEST_CHILD_CLASS: 125
TEST_PARENT_CLASS: 0
TEST_BACKGROUND_CLASS: 0

TRAIN:
  FLAG: false
  NET_G: models/netG/netG_birds.pth
  BATCH_SIZE: 1

GAN:
  DF_DIM: 64
  GF_DIM: 64
  Z_DIM: 100
  R_NUM: 2
