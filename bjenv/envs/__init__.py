"""The Gymnasium environments.

Other rooms may use `single`, `vector`, the `core` under both, and the compiled `observe` (the
observation's layout) and `episode`.
"""
