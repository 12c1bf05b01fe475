"""The DVC stages, params.yaml, and projects. Nothing else knows about DVC."""
