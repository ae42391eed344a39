"""What a project brings to a conversation: its instructions, skills and commands, attached files, and git."""
