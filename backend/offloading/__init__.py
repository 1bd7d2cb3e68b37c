"""`--offload`: a function as several kernels, and the host program that launches them."""
