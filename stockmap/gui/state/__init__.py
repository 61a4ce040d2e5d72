"""Observable application state and background jobs. This package has no widgets.

The state objects belong to the GUI thread: call their methods and read their attributes only
there. A background job receives immutable snapshots as arguments, and `JobRunner` delivers its
results on the GUI thread. Each exception to this rule is stated in a docstring.
"""
