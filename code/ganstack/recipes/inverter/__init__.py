"""In-domain inversion (Zhu et al., arXiv 2004.00049): an encoder for a frozen StyleGAN2."""
