"""A WGAN-GP that makes feature vectors of rare visual relations, from HDF5 to HDF5."""
