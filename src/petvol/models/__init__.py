"""The trained networks that petvol ships, and the runtime that runs them."""
