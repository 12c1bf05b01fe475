"""What every layer needs: errors, files, workers and validation."""
