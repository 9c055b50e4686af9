"""`zslbench label`: from photos or texts and class names to answers that a person can check."""
