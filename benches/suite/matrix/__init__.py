"""Every feature through every interface, on data unlike that of the headlines."""
