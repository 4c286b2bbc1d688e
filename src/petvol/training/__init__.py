"""Trains the localiser. All but `recipe` and `examples` needs the extra `train`."""
