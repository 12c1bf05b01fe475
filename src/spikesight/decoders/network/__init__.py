"""The network of Chen et al. (2024). Its settings can be imported without torch."""
