"""The OpenAI Agents SDK's traces as runs, with declared links. Needs the `openai-agents` extra."""

from whyspan.integrations.openai_agents.processor import attach, detach

__all__ = ["attach", "detach"]
