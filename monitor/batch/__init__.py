"""Running batches, watched with multiway PCA."""
