"""Videos and photos. The only importer of PyAV and Pillow."""
