"""What every layer needs: errors, findings, limits, files and text."""
