"""Models of natural code for the search: an LSTM that predicts tokens, and Doc2vec vectors of whole programs."""
