from petvol.anatomy.organs import label_organs as label_organs
from petvol.anatomy.organs import segment_organs as segment_organs
from petvol.anatomy.reference import check_reference as check_reference
from petvol.anatomy.reference import find_liver as find_liver
from petvol.anatomy.reference import reference_region as reference_region
from petvol.registration.alignment import Alignment as Alignment
from petvol.registration.rigid import align as align
