"""Target volumes for radiotherapy: the planning CT, margins and structure names."""
