# Draw the example captions with an AttnGAN of CUB.
CONFIG_NAME: attn2
DATASET_NAME: birds
DATA_DIR: data/birds
WORKERS: 1
B_VALIDATION: false

TREE:
  BRANCH_NUM: 3

TRAIN:
  FLAG: false
  NET_G: models/bird_AttnGAN2.pth
  B_NET_D: false
  NET_E: models/DAMSMencoders/bird/text_encoder200.pth
  BATCH_SIZE: 100

GAN:
  DF_DIM: 64
  GF_DIM: 32
  Z_DIM: 100
  R_NUM: 2

TEXT:
  EMBEDDING_DIM: 256
  CAPTIONS_PER_IMAGE: 10
  WORDS_NUM: 25
