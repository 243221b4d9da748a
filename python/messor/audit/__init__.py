"""What coding agents spent and wasted, read from their own logs."""
