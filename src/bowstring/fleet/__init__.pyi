from .deterioration import fit as fit
from .inventory import summary as summary
from .planning import plan as plan
from .synthetic import write_example as write_example
