"""The figures. Importing this package's modules imports matplotlib."""
