"""The fast one-seat loop, the policies that it can follow, and the seeds of its shoes.

Other rooms may use every module here. Kernels check nothing: the Python callers do.
"""
