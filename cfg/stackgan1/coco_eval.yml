# Draw COCO's validation captions with a Stage II generator.
CONFIG_NAME: stageII
DATASET_NAME: coco
EMBEDDING_TYPE: cnn-rnn
DATA_DIR: data/coco
WORKERS: 4
STAGE: 2
NET_G: models/coco/netG_epoch_90.pth
IMSIZE: 256
Z_DIM: 100

TRAIN:
  FLAG: false
  BATCH_SIZE: 40

GAN:
  CONDITION_DIM: 128
  DF_DIM: 96
  GF_DIM: 192
  R_NUM: 2

TEXT:
  DIMENSION: 1024
