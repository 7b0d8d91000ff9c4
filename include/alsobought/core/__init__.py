"""What every layer needs: errors, days, atomic files and the home."""
