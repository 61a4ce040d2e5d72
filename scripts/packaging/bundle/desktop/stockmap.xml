<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-stockmap">
    <comment>stockmap map</comment>
    <sub-class-of type="application/zip"/>
    <icon name="stockmap"/>
    <glob pattern="*.stockmap"/>
  </mime-type>
</mime-info>
