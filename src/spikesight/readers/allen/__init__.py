"""The Allen Institute's Visual Coding Neuropixels recordings, read without AllenSDK."""
