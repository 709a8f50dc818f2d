"""What every search is given, and what it answers."""
