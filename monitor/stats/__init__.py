"""Arrays in, arrays out: nothing here knows a unit, a file or a socket."""
