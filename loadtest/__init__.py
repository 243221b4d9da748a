"""Load tests of `messor serve`. They start their own servers on loopback, and aim only at those."""
