"""Building and running PyMC models. Nothing else imports PyMC."""
