"""The rule on live cells only, forward and backward, in Numba.

Nothing here allocates or checks bounds. `engine.rule` owns the buffers and is the only caller.
"""
