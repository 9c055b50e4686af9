"""A trained model: its files, its predictions and their confidence."""
