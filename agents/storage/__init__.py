"""Users' files: where they are kept, how they are written, and the weights format.

Other subpackages may import any module here. `files` loads without Numba.
"""
