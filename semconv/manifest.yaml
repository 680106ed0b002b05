description: Causal links and the run lifecycle for systems of AI agents.
schema_url:
  url: https://whyspan.invalid/schemas/0.1.0
stability: development
