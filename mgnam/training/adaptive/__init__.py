"""Fitting the adaptive MGNAM: a Gaussian process for each term, all fitted together.

- `scales`: each feature, or dominance sum, finely cut into cells
- `bases`, `blocks`: the functions of a scale, and their products that make a term
- `priors`, `beliefs`: how large and how rough each term is, by empirical Bayes
- `evidence`: the dispersion, and what copies and groups of rows take from the evidence
- `design`, `gaussian`, `projection`, `posterior`: one Newton step under the constraints
- `search`: between steps, it adds jumps (`steps`), knots and tables (`interactions`)
- `assembly`, `exactness`: stored terms that obey the constraints to the last digit
- `blending`: a weighted mean of models as one model
"""
