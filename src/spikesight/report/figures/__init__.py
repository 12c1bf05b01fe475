"""A file for each figure, with its data, its caption and its drawing."""
