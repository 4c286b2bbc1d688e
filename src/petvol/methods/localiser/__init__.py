"""What a click means: a network proposes the few lesions that it could be, and ranks them."""
