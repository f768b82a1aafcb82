# Draw the example captions with an AttnGAN of COCO.
CONFIG_NAME: attn2
DATASET_NAME: coco
DATA_DIR: data/coco
WORKERS: 1
B_VALIDATION: false

TREE:
  BRANCH_NUM: 3

TRAIN:
  FLAG: false
  NET_G: models/coco_AttnGAN2.pth
  B_NET_D: false
  NET_E: models/DAMSMencoders/coco/text_encoder100.pth
  BATCH_SIZE: 100

GAN:
  DF_DIM: 96
  GF_DIM: 48
  Z_DIM: 100
  R_NUM: 3

TEXT:
  EMBEDDING_DIM: 256
  CAPTIONS_PER_IMAGE: 5
  WORDS_NUM: 20
