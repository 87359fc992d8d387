"""The fast loops, the policies that they can follow, and the seeds of their shoes.

Other rooms may use every module here. Kernels check nothing: the Python callers do.
"""
