# StackGAN's Stage I with a Wasserstein critic, at 32 px, on birds that the package draws itself.
RECIPE: stackgan1
DATASET_NAME: drawn_birds
CONFIG_NAME: stackgan1_wgan
DATA_DIR: builtin:birds
WORKERS: 0
STAGE: 1
IMSIZE: 32
Z_DIM: 8

DATA:
  FLIP: false

TEXT:
  ENCODER: words

GAN:
  GF_DIM: 24
  DF_DIM: 12
  CONDITION_DIM: 64
  UNCOND_HEAD: true

TRAIN:
  RECONSTRUCTED_SHARE: 1
  WASSERSTEIN: true
  WEIGHT_CLIP: 0.3
  JOINT_NORM: true
  BATCH_SIZE: 16
  MAX_STEPS: 1500
  MAX_MINUTES: 8
  GENERATOR_LR: 2e-3
  DISCRIMINATOR_LR: 1e-3
  LR_DECAY_EPOCH: 3
  EMA:
    DECAY: 0.999
    RAMP: 0.05
  COEFF:
    KL: 0.2
    RECONSTRUCTION: 600
