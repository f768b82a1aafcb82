"""FineGAN, grown from small pictures to large as in Karras et al., 2018."""
