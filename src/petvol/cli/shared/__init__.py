"""The options and the printing that several commands share."""
