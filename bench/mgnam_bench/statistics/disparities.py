"""What `mgnam_bench.disparities` names: the measures of a study, for anyone's predictions."""

from mgnam.fairness.disparities import disparities as disparities
