"""The model's formulas, shared by the stages, the evaluation and the API."""
