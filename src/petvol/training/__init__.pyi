from petvol.training.adaptation import Adaptation as Adaptation
from petvol.training.adaptation import train as train
