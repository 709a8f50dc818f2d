from .plan import Sum as Sum
from .plan import SumPlan as SumPlan
from .transformer import DominanceSums as DominanceSums
