"""Network architectures. Each takes RGB batches on the 0 to 255 scale and normalises them itself."""
