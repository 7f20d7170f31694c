"""The one checkpoint that every way in goes through. Start reading at checkpoint.py."""
