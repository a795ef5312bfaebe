"""A folder for each job that a user asks for: its run, its result, its page and its command."""
