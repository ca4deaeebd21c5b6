"""From a decoded photo to an explained finding. Only the modules that run a network import torch."""
