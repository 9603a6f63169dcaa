"""One module for each subject that rules judge. The registry finds them all."""
