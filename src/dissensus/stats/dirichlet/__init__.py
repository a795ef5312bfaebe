"""The posterior over an item's true shares, which every command reads from."""
