"""One module for each way in which a data set can be laid out."""
