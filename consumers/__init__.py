"""The services that read the topics."""
