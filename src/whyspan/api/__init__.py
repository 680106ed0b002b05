"""What the library, the server and the commands share."""
