"""Array mathematics that methods share."""
