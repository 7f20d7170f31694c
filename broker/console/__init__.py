"""The broker's own API and pages."""
