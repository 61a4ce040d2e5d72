"""Sandboxed environments without Python, in which a package is installed, run and uninstalled."""

import json
import os
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

# Has spaces, and characters outside Windows' Western code page.
INSTALL_DIRECTORY_NAME = "내 프로그램 (new)"
UNINSTALL_WAIT_S = 15

type Command = Sequence[str | Path]


class Machine(ABC):
    """A guest system. Every `Path` is a host path; `to_guest_path` converts it for a command.

    Attributes:
        home_directory: The guest user's home.
        app_directory: Where the package is installed.
        cache_directory: stockmap's cache.
        settings_directory: stockmap's settings and autosaves.
        environment: Additional environment variables for guest commands.
    """

    executable_name = "stockmap"
    home_directory: Path
    app_directory: Path
    cache_directory: Path
    settings_directory: Path

    def __init__(self, work_directory: Path) -> None:
        self.environment: dict[str, str] = {}
        self._log_file = (work_directory / "output.txt").open("w")

    def run_command(self, *command: str | Path) -> str:
        """Run `command` in the guest and return its stdout. A nonzero status fails the test."""
        result = subprocess.run(self._wrap_command(command), capture_output=True, text=True)
        print(result.stdout, result.stderr, file=self._log_file, flush=True)
        if result.returncode:
            raise SystemExit(
                f"FAILED: {command} exited with status {result.returncode}\n"
                f"{result.stdout}{result.stderr}"
            )
        return result.stdout

    def start_command(self, *command: str | Path) -> None:
        """Start `command` in the guest, without waiting for it."""
        subprocess.Popen(self._wrap_command(command), stdout=self._log_file, stderr=self._log_file)

    def run_stockmap(self, *arguments: str) -> str:
        """Run the installed command-line executable and return its stdout."""
        executable = self.to_guest_path(self.app_directory / self.executable_name)
        return self.run_command(executable, *arguments)

    def upgrade_package(self, package_path: Path) -> None:
        """Install the package over the existing installation."""
        self.install_package(package_path)

    @abstractmethod
    def to_guest_path(self, host_path: Path) -> str:
        """Return the guest's name for `host_path`."""

    @abstractmethod
    def install_package(self, package_path: Path) -> None:
        """Install the package into `app_directory`, with its desktop integration."""

    @abstractmethod
    def uninstall_package(self) -> None:
        """Run the package's uninstaller."""

    @abstractmethod
    def start_window(self) -> None:
        """Start the GUI executable directly."""

    @abstractmethod
    def start_from_menu(self) -> None:
        """Start the GUI through its menu entry."""

    @abstractmethod
    def open_by_association(self, path: Path) -> None:
        """Open `path` with the handler for its file type, as a double-click does."""

    @abstractmethod
    def find_installed_items(self) -> Sequence[str | Path]:
        """Return the files and registry keys that uninstalling must remove."""

    @abstractmethod
    def stop_processes(self) -> None:
        """Terminate any guest processes that would outlive the test."""

    @abstractmethod
    def _wrap_command(self, command: Command) -> Command:
        """Return the host command that runs `command` in the guest."""


class LinuxMachine(Machine):
    """A minimal Debian root under bubblewrap, in which the installation is read-only."""

    def __init__(self, work_directory: Path, root_directory: Path) -> None:
        super().__init__(work_directory)
        if interpreters := list(root_directory.glob("usr/**/*python3*[0-9]")):
            raise SystemExit(f"{root_directory} must not contain Python, found {interpreters[0]}")
        self._root_directory = root_directory
        self.home_directory = work_directory / "home"
        self.home_directory.mkdir()
        self.app_directory = self.home_directory / INSTALL_DIRECTORY_NAME / "stockmap"
        self.cache_directory = self.home_directory / ".cache" / "stockmap"
        data_directory = self.home_directory / ".local" / "share"
        self.settings_directory = data_directory / "stockmap"
        self._desktop_entry = data_directory / "applications" / "stockmap.desktop"
        self._install_script = self.app_directory / "desktop" / "install"

    def to_guest_path(self, host_path: Path) -> str:
        return str(PurePosixPath("/home", host_path.relative_to(self.home_directory)))

    def install_package(self, package_path: Path) -> None:
        self.app_directory.parent.mkdir(exist_ok=True)
        subprocess.run(["tar", "-xf", package_path, "-C", self.app_directory.parent], check=True)
        self.run_command(self.to_guest_path(self._install_script))
        self.run_command("desktop-file-validate", self.to_guest_path(self._desktop_entry))

    def uninstall_package(self) -> None:
        self.run_command(self.to_guest_path(self._install_script), "--remove")

    def start_window(self) -> None:
        self.start_command(self.to_guest_path(self.app_directory / "stockmap"))

    def start_from_menu(self) -> None:
        self.start_command("gio", "launch", self.to_guest_path(self._desktop_entry))

    def open_by_association(self, path: Path) -> None:
        self.start_command("gio", "open", self.to_guest_path(path))

    def find_installed_items(self) -> Sequence[str | Path]:
        return [
            path
            for directory in ("bin", "share/applications", "share/icons", "share/mime/packages")
            for path in (self.home_directory / ".local" / directory).rglob("stockmap*")
        ]

    def stop_processes(self) -> None:
        """Do nothing: the processes end with the test's PID namespace."""

    def _wrap_command(self, command: Command) -> Command:
        environment = {"HOME": "/home", "PATH": "/usr/bin", "LANG": "C.UTF-8"} | self.environment
        return [
            *("bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
            *("--ro-bind", self._root_directory, "/"),
            *("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"),
            *("--ro-bind", "/sys", "/sys"),
            *("--bind", self.home_directory, "/home"),
            *("--ro-bind-try", self.app_directory, self.to_guest_path(self.app_directory)),
            *("--ro-bind", os.environ["XAUTHORITY"], "/tmp/xauthority", "--chdir", "/home"),
            *("env", "-i", f"DISPLAY={os.environ['DISPLAY']}", "XAUTHORITY=/tmp/xauthority"),
            *(f"{name}={value}" for name, value in environment.items()),
            *command,
        ]


class WindowsMachine(Machine):
    """A new Wine prefix."""

    executable_name = "stockmap.exe"
    _WINE_SCRIPT = Path(__file__).parents[1] / "wine.sh"

    def __init__(self, work_directory: Path) -> None:
        super().__init__(work_directory)
        self._prefix = work_directory / "prefix"
        subprocess.run(self._build_wine_command("prefix"), check=True)
        self._drive_c = self._prefix / "drive_c"
        (self.home_directory,) = (
            directory for directory in self._drive_c.glob("users/*") if directory.name != "Public"
        )
        self.app_directory = self.home_directory / INSTALL_DIRECTORY_NAME / "stockmap"
        self.settings_directory = self.home_directory / "AppData" / "Local" / "stockmap"
        self.cache_directory = self.settings_directory / "Cache"

    def to_guest_path(self, host_path: Path) -> str:
        return str(PureWindowsPath("C:/", host_path.relative_to(self._drive_c)))

    def install_package(self, package_path: Path) -> None:
        # NSIS requires /D= to be last and unquoted, so the path is split at its spaces.
        directory_option = f"/D={self.to_guest_path(self.app_directory)}"
        self.run_command(package_path, "/S", *directory_option.split())

    def upgrade_package(self, package_path: Path) -> None:
        """Upgrade into an ASCII path, because Wine's shortcuts cannot encode Korean."""
        self.app_directory = self.home_directory / "My Programs" / "stockmap"
        self.install_package(package_path)

    def uninstall_package(self) -> None:
        self.run_command(self.to_guest_path(self.app_directory / "uninstall.exe"), "/S")
        # The uninstaller continues in a background copy of itself, and `reg query` fails if a key
        # is deleted while it runs.
        time.sleep(UNINSTALL_WAIT_S)

    def start_window(self) -> None:
        self.start_command(self.to_guest_path(self.app_directory / "stockmap-window.exe"))

    def start_from_menu(self) -> None:
        (shortcut,) = self._find_shortcuts()
        self.start_command("start", self.to_guest_path(shortcut))

    def open_by_association(self, path: Path) -> None:
        """Run the registered command directly, because Wine 8 ignores per-user associations."""
        file_type = self._read_class_value(path.suffix)
        command_line = self._read_class_value(rf"{file_type}\shell\open\command")
        quoted_arguments = command_line.split('"')[1::2]
        guest_path = self.to_guest_path(path)
        self.start_command(*(argument.replace("%1", guest_path) for argument in quoted_arguments))

    def find_installed_items(self) -> Sequence[str | Path]:
        registry_lines = self.run_command("reg", "query", r"HKCU\Software", "/s").splitlines()
        paths = (path for path in self.home_directory.glob("*/stockmap/**/*") if path.is_file())
        return [
            *(line for line in registry_lines if line.startswith("HKEY") and "stockmap" in line),
            *(path for path in paths if path.suffix != ".stockmap"),
            *self._find_shortcuts(),
        ]

    def stop_processes(self) -> None:
        subprocess.run(self._build_wine_command("stop"), check=True)

    def _wrap_command(self, command: Command) -> Command:
        return self._build_wine_command("run", *command)

    def _build_wine_command(self, *arguments: str | Path) -> Command:
        environment = {"WINEPREFIX": str(self._prefix)} | self.environment
        assignments = (f"{name}={value}" for name, value in environment.items())
        return ["env", *assignments, self._WINE_SCRIPT, *arguments]

    def _find_shortcuts(self) -> list[Path]:
        return list(self.home_directory.glob("AppData/**/Start Menu/Programs/stockmap.lnk"))

    def _read_class_value(self, key: str) -> str:
        """Return the default value of `key` among the user's file classes in the registry."""
        export_path = self._drive_c / "key.reg"
        self.run_command(
            "reg", "export", rf"HKCU\Software\Classes\{key}", self.to_guest_path(export_path), "/y"
        )
        # A .reg file escapes strings as JSON does.
        return json.loads(export_path.read_text("utf-16").partition("@=")[2].splitlines()[0])
