"""The desk: the web page where editors read the shortlist and make their picks."""
