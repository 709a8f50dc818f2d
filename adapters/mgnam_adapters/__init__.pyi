from .claims import Claims as Claims
from .claims import Enforcement as Enforcement
from .contract import Adapter as Adapter
from .contract import Library as Library
from .contract import Model as Model
from .contract import Training as Training
from .contract import Unsupported as Unsupported
