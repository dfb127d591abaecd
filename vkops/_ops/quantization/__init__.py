"""Changes of dtype, and quantized tensors."""
