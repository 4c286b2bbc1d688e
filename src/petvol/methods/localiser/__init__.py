"""The localiser: a network proposes the lesions that a click could mean, and ranks them."""
