"""What every layer may use: errors, files, messages, settings and the rules on records."""
