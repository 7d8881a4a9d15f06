"""Video and other sequences: what moves, its descriptors, and the models that read them."""
