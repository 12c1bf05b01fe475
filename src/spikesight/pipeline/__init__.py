"""The stages of dvc.yaml, one module each. Nothing outside this package knows about DVC."""
