"""Where things lie in the body: the liver, organs of normal uptake, and one scan on another."""
