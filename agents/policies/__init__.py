"""The policy interface, and its implementations for trained weights and external policies."""
