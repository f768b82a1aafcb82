# Teach a StyleGAN2 model to draw given pictures from given latents:
# `--cfg refine --data_dir pictures --set TRAIN.NET_G=MODEL --set REFINE.LATENTS=found`.
RECIPE: stylegan2
DATASET_NAME: pictures
CONFIG_NAME: refine
WORKERS: 0

REFINE:
  LATENTS: output/projections  # Where `ganstack project` writes.

TRAIN:
  BATCH_SIZE: 8
  MAX_STEPS: 500
  SNAPSHOT_INTERVAL: 250
  GENERATOR_LR: 0.002
  EMA:
    RAMP: 0.03
