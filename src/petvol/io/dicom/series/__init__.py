"""Image series: choosing one, reading it as an image, and writing a simulated PET."""
