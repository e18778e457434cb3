"""The copytaster command, the local services and the demo."""
