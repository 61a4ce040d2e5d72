"""The interactive map widget and its tooltip."""
