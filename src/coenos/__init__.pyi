from ._version import __version__ as __version__
from .community import Community as Community
from .errors import CoenosWarning as CoenosWarning
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataWarning as DataWarning
from .errors import InputError as InputError
from .provenance import Provenance as Provenance
from .report.publish import save as save
