"""Errors that input can cause. Each message gives the value found and the remedy."""


class PetvolError(Exception):
    """Root of every error that input can cause."""


class NoSuvError(PetvolError):
    """Something needs SUV, and the image cannot be given in it."""


class RefusedError(PetvolError):
    """A method found no lesion that it can stand behind at this click."""
