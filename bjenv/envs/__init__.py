"""The Gymnasium environments.

Other rooms may use `single`, `vector`, the `core` under both, the observation's `layout`, and the
compiled `observe` and `episode`. `textbook` stands alone.
"""
