"""The subcommands of `spikesight`. They import nothing heavy until they run."""
