"""Response criteria. Each is a function from `Measurements` to a category and its reason."""

from petvol.response.criteria import deauville, percist

CRITERIA = {
    ("percist", "reason"): percist.percist,
    ("deauville",): deauville.deauville,
}
"""Each criterion, under the columns of response.csv for its category and, if wanted, its reason."""
