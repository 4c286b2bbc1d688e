from .alignment import Alignment as Alignment
from .organs import label_organs as label_organs
from .reference import check_reference as check_reference
from .reference import find_liver as find_liver
from .reference import reference_region as reference_region
from .registration import align as align
