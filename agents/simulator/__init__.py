"""The compiled simulator, which plays many rounds without an env.

`run` is the entry point, `policy` has the policies that it can follow, and `kernel` plays the
engine's rounds with them. Kernels check nothing, so their Python callers must.
"""
