"""Models of images, whose players are patches: reading, networks, fits, maps and plots."""
