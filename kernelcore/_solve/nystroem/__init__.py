"""Linear models on Nystroem features, fitted in passes over the rows that store none of them."""
