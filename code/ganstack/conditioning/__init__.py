"""What a generator can be conditioned on: sentences, and the features of pictures."""
