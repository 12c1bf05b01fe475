"""Tables in, pictures out. Nothing here fits a decoder."""
