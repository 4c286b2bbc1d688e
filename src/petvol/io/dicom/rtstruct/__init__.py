"""Reading and writing RT structure sets."""
