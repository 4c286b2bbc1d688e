"""What the commands that check a scanner share."""

from cyclopts import Group, Parameter

FILLING_GROUP = Parameter(name="*", group=Group("Filling", sort_key=0))
EARL_DISCLAIMER = "This is a check. Only EARL accredits."
