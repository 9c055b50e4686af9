"""The built-in methods, priors and studies. They use the public API alone."""
