"""A scan's lesions (`LesionSet`), the steps that edit them, and the file that stores them."""
