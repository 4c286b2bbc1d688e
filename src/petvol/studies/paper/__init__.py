"""The parts of the report that follows the 2011 paper: its tables, pictures and conclusions."""
