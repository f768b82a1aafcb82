"""StackGAN (Zhang et al., 2017): Stage I sketches a picture, and Stage II redraws it larger."""
