"""What every other folder needs: errors, argument checks, safe rounding, files and results."""
