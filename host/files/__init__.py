"""Reading the files that users hand us, however they were saved."""
