"""Speed, memory and accuracy, beside the papers' methods and other programs."""
