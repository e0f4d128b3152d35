"""The parts of `formats.recordings`: files in, tables and samples out."""
