"""S2IGAN's generator (Wang et al., 2020): StackGAN++ under the supervision of relations."""
