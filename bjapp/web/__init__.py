"""The web table. Other rooms may use `launch`."""
