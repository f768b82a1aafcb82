"""VHE-GAN (Zhang et al., 2020): topics explain the words of a picture, and draw it."""
