"""The parts of `formats.messages`: bus records in, readings and samples out."""
