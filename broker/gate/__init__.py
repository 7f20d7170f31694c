"""The one gate that every way in goes through. Start reading at pipeline.py."""
