"""`--report`: what a run made, measured over the whole scene and gathered for a web page."""
