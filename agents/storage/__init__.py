"""Users' files: where they go, how they are written, and the weights format.

Other rooms may use every module here. `files` loads without Numba.
"""
