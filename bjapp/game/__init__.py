"""A sitting at one table, with no screen code. Other rooms may use every module here."""
