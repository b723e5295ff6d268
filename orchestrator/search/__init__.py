"""The one loop, which every interface goes through. Begin with `loop.py`."""
