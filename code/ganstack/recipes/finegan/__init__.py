"""FineGAN (Singh, Ojha and Lee, 2019): a background, a shape and a texture, each from its code."""
