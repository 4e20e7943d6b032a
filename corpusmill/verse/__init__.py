"""Fixed forms of verse: Vietnamese poems and Japanese haiku."""
