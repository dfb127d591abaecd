"""One small call of every op on every dtype, by family."""
