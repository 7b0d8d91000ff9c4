"""A generation is one build of the model: its tables, its manifest and its place in the register."""
