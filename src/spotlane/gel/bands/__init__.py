"""From lanes to bands: straightening, finding, background and volumes."""
