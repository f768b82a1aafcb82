"""AttnGAN (Xu et al., 2018): each pixel attends to the caption's words as the picture grows."""
