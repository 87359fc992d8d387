"""What every agent offers, the trained agents, and researchers' own policies.

Other rooms may use every module without an underscore. They ask an agent through its public
methods or seat it as a `players.Player`; its underscore methods are for subclasses to fill in.
"""
