; Per-user installer, which needs no administrator rights. windows.py defines VERSION, ICON,
; APP_DIRECTORY, UNINSTALL_SCRIPT, INSTALLED_SIZE_KB and OUTPUT_PATH.

; Wine without 32-bit support runs only a 64-bit installer, which not every NSIS can build.
!if /FileExists "${NSISDIR}\Stubs\lzma_solid-amd64-unicode"
  Target amd64-unicode
!else
  Target x86-unicode
!endif
SetCompressor /SOLID lzma
SetCompressorDictSize 64
RequestExecutionLevel user
ManifestDPIAware true

!include LogicLib.nsh
!include MUI2.nsh

!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\stockmap"
!define CLASSES_KEY "Software\Classes"
!define GUI_EXECUTABLE "$INSTDIR\stockmap-window.exe"

Name "stockmap"
BrandingText "stockmap ${VERSION}"
OutFile "${OUTPUT_PATH}"
InstallDir "$LOCALAPPDATA\Programs\stockmap"
InstallDirRegKey HKCU "${UNINSTALL_KEY}" InstallLocation
AllowSkipFiles off

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_FINISHPAGE_RUN "${GUI_EXECUTABLE}"
!define MUI_FINISHPAGE_TEXT "stockmap is in your Start menu."
!define MUI_UNCONFIRMPAGE_TEXT_TOP "stockmap will be removed. Your maps, settings and unsaved work will stay."
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Keeps files from being deleted while in use. A running executable cannot be opened for writing.
!macro WaitUntilClosed EXECUTABLE
  ${DoWhile} ${FileExists} "${EXECUTABLE}"
    ClearErrors
    FileOpen $0 "${EXECUTABLE}" a
    ${IfNot} ${Errors}
      FileClose $0
      ${Break}
    ${EndIf}
    ${IfNot} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "stockmap is running. Close it, then press Retry." /SD IDCANCEL IDRETRY`
      Abort "stockmap is running, so nothing was changed."
    ${EndIf}
  ${Loop}
!macroend

!macro WaitUntilAppClosed DIRECTORY
  !insertmacro WaitUntilClosed "${DIRECTORY}\stockmap-window.exe"
  !insertmacro WaitUntilClosed "${DIRECTORY}\stockmap.exe"
!macroend

!macro NotifyAssociationChanged
  System::Call "shell32::SHChangeNotify(i 0x8000000, i 0, p 0, p 0)" ; SHCNE_ASSOCCHANGED
!macroend

; Runs before the previous version is removed, so that an unwritable directory changes nothing.
Function RequireWritableDirectory
  ClearErrors
  CreateDirectory "$INSTDIR"
  GetTempFileName $0 "$INSTDIR"
  ${If} ${Errors}
    MessageBox MB_ICONSTOP "You may not write to $INSTDIR. Run this again, and choose a folder of your own." /SD IDOK
    Abort "Nothing was changed."
  ${EndIf}
  Delete $0
FunctionEnd

; Runs the previous version's uninstaller, which has the only list of that version's files.
Function UninstallPreviousVersion
  ReadRegStr $1 HKCU "${UNINSTALL_KEY}" InstallLocation
  ${If} $1 == ""
  ${OrIfNot} ${FileExists} "$1\uninstall.exe"
    StrCpy $1 $INSTDIR
  ${EndIf}
  ${If} ${FileExists} "$1\uninstall.exe"
  ${AndIf} ${FileExists} "$1\stockmap-window.exe"
    !insertmacro WaitUntilAppClosed $1
    DetailPrint "Removing the older version"
    ExecWait '"$1\uninstall.exe" /S _?=$1' ; _?= runs it in place, so that ExecWait blocks
    Delete "$1\uninstall.exe"
    RMDir $1
  ${EndIf}
FunctionEnd

Section
  Call RequireWritableDirectory
  Call UninstallPreviousVersion

  ; The uninstaller is written first, so that an interrupted installation can be removed.
  SetOutPath "$INSTDIR"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "stockmap"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "${GUI_EXECUTABLE}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
  WriteRegStr HKCU "${UNINSTALL_KEY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" EstimatedSize ${INSTALLED_SIZE_KB}
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1

  File /r "${APP_DIRECTORY}\*"

  WriteRegStr HKCU "${CLASSES_KEY}\.stockmap" "" "stockmap.map"
  WriteRegStr HKCU "${CLASSES_KEY}\stockmap.map" "" "stockmap map"
  WriteRegStr HKCU "${CLASSES_KEY}\stockmap.map\DefaultIcon" "" '"${GUI_EXECUTABLE}",0'
  WriteRegStr HKCU "${CLASSES_KEY}\stockmap.map\shell\open\command" "" '"${GUI_EXECUTABLE}" "%1"'
  !insertmacro NotifyAssociationChanged

  StrCpy $OUTDIR $DOCUMENTS ; the shortcut's working directory, and so the default save location
  CreateShortcut "$SMPROGRAMS\stockmap.lnk" "${GUI_EXECUTABLE}"
SectionEnd

Section Uninstall
  !insertmacro WaitUntilAppClosed $INSTDIR
  !include "${UNINSTALL_SCRIPT}"
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"

  Delete "$SMPROGRAMS\stockmap.lnk"
  DeleteRegKey HKCU "${UNINSTALL_KEY}"
  DeleteRegKey HKCU "${CLASSES_KEY}\stockmap.map"
  ReadRegStr $0 HKCU "${CLASSES_KEY}\.stockmap" ""
  ${If} $0 == "stockmap.map"
    DeleteRegKey HKCU "${CLASSES_KEY}\.stockmap"
  ${EndIf}
  !insertmacro NotifyAssociationChanged
SectionEnd
