"""A command's `--out` folder, which holds one result beside whatever the user keeps there."""
