"""The parts of matrix.py: drawing a cell, its data, its models, timing them and judging them."""
