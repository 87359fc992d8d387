"""What people see. This package is private: its only public face is the `bjenv` command."""
