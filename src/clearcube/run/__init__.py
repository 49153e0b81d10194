"""A job from its sources to its outputs: what made them, and how a stopped run goes on."""
