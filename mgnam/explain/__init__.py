"""What a fitted model shows: its terms, shapes, plots and reasons."""
