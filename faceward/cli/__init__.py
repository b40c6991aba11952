"""The `faceward` command."""
