"""Qt-free application services shared by the GUI, the command line and the Python API."""
