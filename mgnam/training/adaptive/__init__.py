"""Fitting the adaptive MGNAM: shapes that follow the evidence, and the tables that pay.

Every feature becomes a `scales.Scale`, and a paired feature is seen only through dominance sums.
Each term is kept monotone along its own scales, so the constraints hold by construction.

- `effects`: a main effect is a ridge fit in a basis that its evidence shrinks
- `bags`: four copies of the model, each of which holds out other rows
- `scouting`: small trees on the residuals nominate sets of scales
- `interaction`, `growth`: each set's table is boosted for as long as the held-out rows gain
- `assembly`: the bags' mean, as terms
"""
