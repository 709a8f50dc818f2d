"""`make publish`: our own results, and the tables that the README and the docs show of them."""
