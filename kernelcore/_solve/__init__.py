"""Numerical layer: NumPy and SciPy on top of the compiled core, without scikit-learn."""
