"""Image operations and statistics that the assays share."""
