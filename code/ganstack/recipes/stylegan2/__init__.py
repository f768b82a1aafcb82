"""StyleGAN2 (Karras et al., arXiv 1912.04958), written from the paper."""
