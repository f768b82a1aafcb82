"""Two autoencoders, of text and of pictures, that share a code: one model draws and captions."""
