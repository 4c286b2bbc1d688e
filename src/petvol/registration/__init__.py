"""Rigid registration of two PETs or two CTs of one patient, by one algorithm."""
