"""The settings of a study, and the TOML file that holds them."""
