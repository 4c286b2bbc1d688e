"""Every way to edit a `LesionSet`. A step returns a new set, or raises `RefusedError`."""

from petvol.lesions.steps.boxing import box as box
from petvol.lesions.steps.boxing import unbox as unbox
from petvol.lesions.steps.drawing import erase as erase
from petvol.lesions.steps.drawing import interpolate as interpolate
from petvol.lesions.steps.drawing import merge as merge
from petvol.lesions.steps.drawing import paint as paint
from petvol.lesions.steps.drawing import separate as separate
from petvol.lesions.steps.drawing import split as split
from petvol.lesions.steps.outlining import correct as correct
from petvol.lesions.steps.outlining import outline as outline
from petvol.lesions.steps.outlining import overlay as overlay
from petvol.lesions.steps.outlining import resize as resize
from petvol.lesions.steps.outlining import switch as switch
from petvol.lesions.steps.reviewing import carry_over as carry_over
from petvol.lesions.steps.reviewing import find_liver as find_liver
from petvol.lesions.steps.reviewing import load as load
from petvol.lesions.steps.reviewing import preselect as preselect
from petvol.lesions.steps.reviewing import remove as remove
from petvol.lesions.steps.reviewing import remove_organs as remove_organs
from petvol.lesions.steps.reviewing import rename as rename
from petvol.lesions.steps.reviewing import restore as restore
from petvol.lesions.steps.reviewing import set_origin as set_origin
from petvol.lesions.steps.reviewing import set_reference as set_reference
from petvol.lesions.steps.reviewing import set_reviewed as set_reviewed
