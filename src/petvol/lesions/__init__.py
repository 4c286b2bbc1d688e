"""A scan's lesions as one value, the steps that change it, and its stored form."""
