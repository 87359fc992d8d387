"""The Gymnasium environments.

`single` and `vector` are thin adapters around `core`, which checks the options and holds the state.
`episode` has the kernels that step that state, `observation` encodes it, and `rendering` draws it.
`textbook` is a separate game that uses none of these.
"""
