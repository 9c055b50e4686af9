"""What any layer may need: safe writes, lazy imports and saved state."""
