"""The networks and their training, in torch and float64.

With the paper open:

- Equation 15, the model: `mgnam.model.fitted.FittedModel.score`
- h1, h2 and h3: `mgnam.nn.reference.h1`, `h2` and `h3`; in closed form, `penalties.Penalty`
- Equation 16, the objective: `objective.Objective.at`
- Algorithm 1: `algorithm.algorithm_1`

A model's weights are one flat vector, `theta`. Arrays hold one column per point.
"""
