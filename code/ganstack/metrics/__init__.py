"""Feature networks and scores. They take pictures, and know no recipe."""
