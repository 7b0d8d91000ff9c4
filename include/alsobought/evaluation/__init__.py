"""Choosing the model's weights, measuring the result, and keeping a poor generation from going live."""
