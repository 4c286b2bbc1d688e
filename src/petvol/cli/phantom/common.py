"""What the commands that check a scanner share."""

from cyclopts import Group, Parameter

FILLING_GROUP = Parameter(name="*", group=Group("Filling of the NEMA phantom", sort_key=0))
EARL_DISCLAIMER = "This is a check, not an accreditation. Only EARL accredits a scanner."
