"""GANsformer (arXiv 2103.01209), on StyleGAN2: each pixel chooses its style by attention."""
