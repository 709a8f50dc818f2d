from .constraints import Constraints as Constraints
from .errors import InputError as InputError
from .verify.audit import AuditResult as AuditResult
from .verify.audit import audit as audit
