"""StackGAN++ (Zhang et al., 2018): one generator draws every scale, each with its own critic."""
