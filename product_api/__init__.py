"""The reference product: an issue tracker."""
