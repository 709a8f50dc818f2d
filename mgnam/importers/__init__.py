"""Other libraries' fitted models as plain trees, tables and weights, for proofs and exports.

`columns` says how raw features become numbers, and `forms` what is done with those. Each other
module reads one library, and imports it only when it is handed one of its models.
"""
