"""The game, the coach and the reports. The only public interface is the `bjenv` command."""
