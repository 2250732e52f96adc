"""`uarch calibrate`: the loops to time, the costs that follow from their cycles, and the model file that holds them."""
