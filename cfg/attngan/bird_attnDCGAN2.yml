# AttnGAN with one discriminator, on CUB. With --set TRAIN.NET_E= it trains DAMSM first.
CONFIG_NAME: attn2-dcgan
DATASET_NAME: birds
DATA_DIR: data/birds
WORKERS: 4

TREE:
  BRANCH_NUM: 3

TRAIN:
  FLAG: true
  NET_G: ''
  B_NET_D: true
  NET_E: models/DAMSMencoders/bird/text_encoder200.pth
  BATCH_SIZE: 30
  MAX_EPOCH: 400
  SNAPSHOT_INTERVAL: 50
  DISCRIMINATOR_LR: 0.0002
  GENERATOR_LR: 0.0002
  SMOOTH:
    GAMMA1: 4.0
    GAMMA2: 5.0
    GAMMA3: 10.0
    LAMBDA: 1.0

GAN:
  DF_DIM: 64
  GF_DIM: 32
  Z_DIM: 100
  R_NUM: 0
  B_DCGAN: true

TEXT:
  EMBEDDING_DIM: 256
  CAPTIONS_PER_IMAGE: 10
