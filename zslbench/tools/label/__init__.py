"""`zslbench label`: from photos and class names to answers that a person can check."""
