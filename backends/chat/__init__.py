"""Chat templates, reply formats and tool calls: shared by every backend that renders a prompt."""
