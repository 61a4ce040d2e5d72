"""The Qt application: state, controllers and widgets."""
