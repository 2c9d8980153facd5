"""Records of confidence, and the store that keeps them."""
