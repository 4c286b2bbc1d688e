"""The scanner model: from activity to counts, and from counts to an image."""
