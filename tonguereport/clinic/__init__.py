"""The use cases, which the command line, the station and the Python call share."""
