"""What several methods are built from. Nothing here knows any one method."""
