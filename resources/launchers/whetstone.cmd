@echo off
"%~dp0..\runtime\node.exe" "%~dp0..\app\out\main\cli.js" %*
