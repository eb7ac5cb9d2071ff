"""Speed and memory, beside plain baselines in the same run. All its data is generated."""
