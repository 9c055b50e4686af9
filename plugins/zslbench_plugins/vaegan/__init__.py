"""The one VAE-GAN that the generative methods share, and the parts that they add to it."""
