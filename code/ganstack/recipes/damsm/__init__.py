"""DAMSM (Xu et al., 2018): two encoders that match words to regions and sentences to pictures."""
