"""The benchmarks of cmm: each section measures some of the speed targets and prints one Markdown table."""
