"""What the methods for class names alone share."""
