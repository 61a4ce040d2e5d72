"""Replaces PyInstaller's hook, which adds colour maps and icons that the charts do not use."""

# pyqtgraph imports these by name, even if it does not draw with OpenGL.
hiddenimports = ["PySide6.QtOpenGL", "PySide6.QtOpenGLWidgets"]
excludedimports = ["PyQt5", "PyQt6", "PySide2", "pyqtgraph.examples", "pyqtgraph.opengl"]
