"""The paper's networks, images and FastSHAP, in torch."""
