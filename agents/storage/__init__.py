"""Users' files: where they are kept, how they are written, and the weights format."""
